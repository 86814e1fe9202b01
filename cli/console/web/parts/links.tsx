import type { VNode } from "preact";
import type { DeliveryLink } from "../../../../shared/model/api/views.ts";
import { CALLBACK } from "../../../../shared/model/runs/cell.ts";
import { hrefOf } from "../data/route.ts";
import { Name, None } from "./text.tsx";

interface RunLinkProps {
  readonly id: string;
  readonly task?: string;
  readonly item?: number | null;
  /** Past retention, so there is nothing to link to. */
  readonly gone?: boolean;
}

/** A task, or one item of its fan-out. */
export function nameOf({ task, item }: { readonly task: string; readonly item?: number | null }): string {
  if (task === CALLBACK) return "callback";
  return typeof item === "number" ? `${task}[${item}]` : task;
}

export function RunLink({ id, task, item, gone }: RunLinkProps): VNode {
  const name = task === undefined ? id : `${id} › ${nameOf({ task, item })}`;
  if (gone) {
    return (
      <span class="muted">
        <code>{name}</code> (gone: past retention)
      </span>
    );
  }
  return (
    <a class="mono" href={hrefOf(["runs", id], { task, item })}>
      <Name text={name} />
    </a>
  );
}

export function WorkflowLink({ id }: { readonly id: string }): VNode {
  return (
    <a href={hrefOf(["workflows", id])}>
      <Name text={id} />
    </a>
  );
}

export function KeyLink({ value }: { readonly value: string | null }): VNode {
  if (value === null) return <None>No key</None>;
  return (
    <a href={hrefOf(["keys"], { key: value })} title={value}>
      <Name text={value} />
    </a>
  );
}

export function DeliveryAnchor({ to, children }: { readonly to: DeliveryLink; readonly children: string }): VNode {
  return (
    <a class="clip" href={hrefOf(["deliveries", to.webhook, to.deliveryId])} title={`Delivery ${to.deliveryId}`}>
      {children}
    </a>
  );
}

/** Says which run is meant, in the words that a person knows it by: "deploy for my-org/web#42". */
export function aboutRun({ workflow, key }: { readonly workflow: string; readonly key: string | null }): string {
  return key === null ? workflow : `${workflow} for ${key}`;
}

/** A note or an actor that ends in "webhook NAME delivery ID", with the id as a link. */
export function ByDelivery({ text }: { readonly text: string }): VNode {
  const [, lead, webhook, deliveryId] = /^(.*?webhook (\S+) delivery )(.+)$/s.exec(text) ?? [];
  if (webhook === undefined || deliveryId === undefined) return <span>{text}</span>;
  return (
    <span>
      {lead}
      <DeliveryAnchor to={{ webhook, deliveryId }}>{deliveryId}</DeliveryAnchor>
    </span>
  );
}
