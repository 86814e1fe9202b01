import { acceptLaunchLink } from "./launch.ts";
import { createStore, type Store } from "./store.ts";
import { type Query, urlOf } from "./url.ts";

/** The part of the address after `#`. It holds all that a view needs, so any view can be linked to. */
export interface Route {
  readonly segments: readonly string[];
  readonly query: Readonly<Record<string, string | undefined>>;
}

function readRoute(): Route {
  acceptLaunchLink();
  const [path = "", ...search] = location.hash.slice(1).split("?");
  const query = Object.fromEntries(new URLSearchParams(search.join("?")));
  try {
    return { segments: path.split("/").filter(Boolean).map(decodeURIComponent), query };
  } catch {
    // A link cut in the middle of an escape names no page.
    return { segments: [path], query };
  }
}

export const currentRoute: Store<Route> = createStore(readRoute());
addEventListener("hashchange", () => currentRoute.set(readRoute()));

export function hrefOf(segments: readonly string[], query?: Query): string {
  return urlOf(`#/${segments.map(encodeURIComponent).join("/")}`, query);
}

/** This page, with some of its query changed. It reads the address, because `hashchange` comes a while after a click. */
export function hrefWith(changes: Query): string {
  const { segments, query } = readRoute();
  return hrefOf(segments, { ...query, ...changes });
}

export function navigate(href: string): void {
  location.hash = href;
}
