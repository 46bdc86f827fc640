// What is certain of a node's strengths, given its vector in float32 and with some ranks in doubt.
// Part of body.h, and of the GPU's kernel, where `Floats` is one float.

// A strength is the size of the vector's product with a target of length 1, over a denominator.
struct Bounds {
  Floats length;             // of the vector
  Floats slack;              // the most that such a product can be off by
  Floats unexplained;        // the node is live if this is positive
  Floats shortest, longest;  // of the denominator

  // `explained` is the sum of the squares of the vector's products with the basis.
  MSTKNN_LANEWISE Bounds(const Denominator& terms, Floats square, Floats explained, Floats doubt)
      : length(root(square)),
        // The last term is for values whose squares are too small for a float.
        slack(root(doubt) * (1 + terms.rounding) + length * terms.rounding + 1e-15f) {
    const Floats least = larger(length - slack, Floats{}), most = length + slack;
    const Floats along = root(explained);
    const Floats least_along = larger(along - slack, Floats{}), most_along = along + slack;
    const Floats untied = terms.untied + Floats{};
    const Floats low = terms.discount_ties ? untied : least * least + terms.moderation;
    const Floats high = terms.discount_ties ? untied : most * most + terms.moderation;
    unexplained = least - most_along;
    shortest = root(low - most_along * most_along);
    longest = root(high - least_along * least_along);
  }

  // Products that are smaller than this are surely of a strength below `floor`.
  MSTKNN_LANEWISE Floats least_product(Floats floor) const { return floor * shortest - slack; }

  // Those that are larger than this are surely of one above it.
  MSTKNN_LANEWISE Floats sure_product(Floats floor) const { return floor * longest + slack; }
};

// The strength that gives a pair some gain over the strength of its better part.
MSTKNN_LANEWISE Floats strength_for_gain(float gain, Floats part) {
  return root(part * part + gain * gain * (1 - part * part));
}

// To reach a floor, the product of a node's code with a shuffle's needs floor * slope - offset.
struct CodeBar {
  Floats slope{}, offset{};

  MSTKNN_LANEWISE CodeBar() {}

  // `scale` takes the node's vector to its code, and `missed` is the square of what rounding moved.
  // If codes are within e and f of vectors u and y, their product is within e|y| + f|u| + ef.
  MSTKNN_LANEWISE CodeBar(const Bounds& bounds, const Denominator& terms, const Coding& shuffles,
                          Floats scale, Floats missed) {
    const Floats e = root(missed) / scale, to_codes = scale * shuffles.scale;
    const Floats error = e + shuffles.residual * (bounds.length + e);
    slope = bounds.shortest * to_codes;
    offset = (bounds.slack + error * (1 + terms.rounding)) * to_codes + 1;
  }
};
