// Which body is drawn and which member is selected. The browser's Back and Forward follow it.

let place = {};

/** The place in `model`. A job moves members, and then they are found again by their ids. */
export function placeIn(model) {
  if (place.layout === model.layout) return model.locate(place.pointer);
  if (place.pointer?.startsWith("/signatures/") && model.locate(place.pointer).member) {
    return model.locate(place.pointer);
  }
  const body = model.body(place.functionId) ?? model.body();
  return { body, member: place.id === undefined ? undefined : body?.byId.get(place.id) };
}

export function moveTo(model, pointer) {
  const { body, member } = model.locate(pointer);
  const isSame = place.layout === model.layout && place.pointer === pointer;
  const isFirst = place.layout === undefined;
  place = { layout: model.layout, pointer, functionId: body?.functionId, id: member?.id };
  history[isSame || isFirst ? "replaceState" : "pushState"](place, "");
}

export function startAfresh(model) {
  place = {};
  moveTo(model, model.body()?.pointer);
}

export function onHistoryMove(show) {
  addEventListener("popstate", ({ state }) => {
    place = state ?? {};
    show();
  });
}
