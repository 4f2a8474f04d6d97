/** The page's state in the fragment of its URL, so that links, reload and Back work. */
class Address {
  constructor(restore) {
    this.restore = () => restore(new URLSearchParams(location.hash.slice(1)));
    addEventListener("popstate", () => {
      this.gesture = null;
      this.restore();
    });
    addEventListener("focusout", () => (this.gesture = null));
  }

  /** Changes of one `gesture`, such as the keystrokes in one field, make one entry of the history. */
  write(entries, gesture = null) {
    const url = new URL(location.href);
    url.hash = String(new URLSearchParams(entries)).replace(/%5B|%5D|%40/g, decodeURIComponent);
    if (url.href === location.href) return;
    history[gesture && gesture === this.gesture ? "replaceState" : "pushState"](null, "", url);
    this.gesture = gesture;
  }
}
