// What the page does without its server. app.py says when each function is called.

window.dash_clientside = { ...window.dash_clientside };
window.dash_clientside.page = {
  // Keeps the controls in the address, and hands that to the server when the button is pressed.
  ask(clicks) {
    const { inputs_list: [, ...controls], triggered } = dash_clientside.callback_context;
    const settings = new URLSearchParams();
    for (const { id, value } of controls) {
      const values = id === "nodes" ? (value ?? []).map((row) => row.id).sort() : [value ?? ""];
      values.forEach((one) => settings.append(id, one));
    }
    const wanted = `?${settings}`;
    // A control that changed a moment ago may arrive together with the press.
    const isPressed = triggered.some(({ prop_id: cause }) => cause === "run.n_clicks");
    const isFirst = !dash_clientside.callback_context.triggered_id;
    if (!isFirst) history.replaceState(null, "", wanted);
    if (isPressed) {
      const isBeside = document.querySelector("main").offsetLeft > 0;
      document.querySelector(isBeside ? "main" : "aside footer").scrollIntoView();
    }
    return [wanted, isPressed || (isFirst && clicks) ? wanted : dash_clientside.no_update];
  },

  markStale(wanted, answered) {
    const isCurrent = !answered || wanted === answered;
    return [isCurrent, isCurrent ? "" : "stale"];
  },

  async findNodes(text) {
    const grid = await dash_ag_grid.getApiAsync("nodes");
    grid.setGridOption("quickFilterText", text ?? "");
    const counts = [grid.getDisplayedRowCount(), grid.getGridOption("rowData").length];
    return counts.map((count) => count.toLocaleString("en")).join(" of ");
  },

  openRow: (rows) => rows?.[0]?.structure ?? dash_clientside.no_update,

  describeNode: (node) => node?.about ?? dash_clientside.no_update,
};

const drawnNetwork = () => document.getElementById("network")?._cyreg?.cy;
const fitNetwork = () => drawnNetwork()?.resize().fit(undefined, 30);

window.addEventListener("resize", fitNetwork);
document.addEventListener("click", ({ target }) => {
  const factor = { "zoom-in": 1.5, "zoom-out": 1 / 1.5 }[target.id];
  if (factor) {
    const network = drawnNetwork();
    const middle = { x: network.width() / 2, y: network.height() / 2 };
    network.zoom({ level: network.zoom() * factor, renderedPosition: middle });
  } else if (target.id === "fit") {
    fitNetwork();
  }
});

// Cytoscape remembers where its canvas is until something scrolls, but the text above moves it too.
// Without this, a click would miss its node.
document.addEventListener("pointerover", (event) => {
  event.target.closest("#network")?.dispatchEvent(new Event("scroll"));
});
