// The pictures that scenes name. Each comes once, and is kept.

const known = new Map();

export const images = {
  decoded: 0, // how many are ready, so that a frame that lacked one is drawn again

  /** `encoded` maps names to PNG files in base64. */
  add(encoded = {}) {
    for (const [name, png] of Object.entries(encoded)) {
      if (known.has(name)) continue;
      known.set(name, Object.assign(new Image(), { onload: () => this.decoded++, src: `data:image/png;base64,${png}` }));
    }
  },

  /** Nothing, until it is ready. */
  get(name) {
    const image = known.get(name);
    return image?.complete && image.naturalWidth ? image : null;
  },
};
