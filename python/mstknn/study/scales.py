"""Where `Transform` was; this goes when nothing imports it."""

from mstknn.study.transforms import Transform as Transform
