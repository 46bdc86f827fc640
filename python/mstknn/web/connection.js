// Says when the page waits for its server, has lost it, or is talking to a later one.
// server.py defines `server` above this text. Every fetch of the page passes through here.

const HEARTBEAT_MS = 2000, PATIENCE_MS = 10000, BRIEF_MS = 300;
const LOST = "The server does not answer: it has stopped, or the tunnel to it has dropped. " +
  "This page goes on if the connection returns.";
const RESTARTED = "The server was restarted, so this page is out of date. ";
const REMEDIES = { 403: "Open the new address that it printed, then reload this page.", 409: "Reload this page." };

const plainFetch = window.fetch.bind(window);
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
let waiting = 0;

function notice(id, role, style) {
  const element = Object.assign(document.createElement("div"), { id, role, hidden: true });
  element.style.cssText = `position: fixed; top: 0; z-index: 1000; font: 600 14px system-ui; ${style}`;
  document.documentElement.append(element);
  return (text) => Object.assign(element, { textContent: text, hidden: !text });
}
const sayWorking = notice("working", "status", "left: 50%; padding: .2rem 1rem; color: #fff; background: #0072b2");
const sayConnection = notice("connection", "alert", "left: 0; right: 0; padding: 1rem; color: #fff; background: #a33b00");

// Tries until this server answers, so that no caller ever sees a lost connection or another server.
async function ask(resource, options) {
  for (;; await pause(HEARTBEAT_MS)) {
    const request = new Request(resource, options());
    request.headers.set(server.header, server.launch);
    const response = await plainFetch(request).catch(() => null);
    const remedy = REMEDIES[response?.status];
    sayConnection(remedy ? RESTARTED + remedy : response ? "" : LOST);
    if (response && !remedy) return response;
  }
}

window.fetch = async (resource, options) => {
  waiting += 1;
  const timer = setTimeout(() => sayWorking("Working…"), BRIEF_MS);
  try {
    return await ask(resource, () => options);
  } finally {
    clearTimeout(timer);
    if (!--waiting) sayWorking("");
  }
};

(async () => {
  for (;;) {
    await pause(HEARTBEAT_MS);
    await ask(server.alive, () => ({ signal: AbortSignal.timeout(PATIENCE_MS) }));
  }
})();

// The cookie holds the token from here on, so the address is safe to show and to bookmark.
const address = new URL(location);
address.searchParams.delete("token");
history.replaceState(null, "", address);
