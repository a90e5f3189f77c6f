// The generations that a pane can show.

/** In order, with null for the champion, who comes last. */
export function shownGenerations(backend, history, population) {
  if (!backend.live) return backend.generations;
  if (population) return history.sampled;
  const { generations, stride } = history;
  const kept = Math.ceil(generations / stride);
  // A long run has too many to list.
  return { length: kept + 1, at: (n) => (n >= 0 && n < kept ? 1 + n * stride : null) };
}

/** The place of the last one up to `wanted`, or else of the first. */
export function placeOf(generations, wanted) {
  let [low, high] = [0, generations.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((generations.at(middle) ?? Infinity) <= (wanted ?? Infinity)) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The one that plays for a number, which is the champion only if there is no other. */
export function nearestGeneration(generations, wanted) {
  const place = placeOf(generations, wanted);
  const [before, after] = [generations.at(place), generations.at(place + 1)];
  return (wanted && after && after - wanted < wanted - before ? after : before) ?? null;
}
