import type { ComponentChildren, VNode } from "preact";
import { type Live, refresh } from "../data/live.ts";
import { Icon, type IconName } from "./icon.tsx";
import type { Parent } from "./layout.tsx";

export function Empty({ icon, title, children }: Parent & { readonly icon: IconName; readonly title: string }): VNode {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

function Failure({ title, message }: { readonly title: string; readonly message: string }): VNode {
  return (
    <div class="empty" role="alert" data-tone="bad">
      <Icon name="warning" />
      <strong>{title}</strong>
      <p>{message}</p>
      <button type="button" onClick={refresh}>
        Try again
      </button>
    </div>
  );
}

interface LoadedProps<T> {
  readonly live: Live<T>;
  /** Completes "Loading…" and "Could not load…". */
  readonly what: string;
  /** Shown in place of an error when the API has no such thing. */
  readonly missing?: VNode;
  readonly children: (data: T) => ComponentChildren;
}

/** Shows live data once it is there, and until then why it is not. */
export function Loaded<T>({ live, what, missing, children }: LoadedProps<T>): ComponentChildren {
  switch (live.kind) {
    case "loading":
      return (
        <div class="loading" role="status">
          <span>Loading {what}…</span>
          <i />
          <i />
          <i />
        </div>
      );
    case "failed":
      if (live.status === 404 && missing) return missing;
      return <Failure title={`Could not load ${what}`} message={live.message} />;
    case "ready":
      return children(live.data);
  }
}
