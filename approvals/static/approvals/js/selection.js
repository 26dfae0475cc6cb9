// The requests that are ticked in the queue. They are kept by id, so that a tick stays with its
// request through searches, pages, live updates and the Back button.

export const selection = () => JSON.parse(sessionStorage.getItem("selection")) ?? [];

const keep = (ids) => sessionStorage.setItem("selection", JSON.stringify([...new Set(ids)]));

export const select = (ids) => keep([...selection(), ...ids]);
export const unselect = (ids) => keep(selection().filter((id) => !ids.includes(id)));
