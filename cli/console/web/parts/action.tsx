import type { ComponentChildren, TargetedSubmitEvent, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../../../shared/model/errors.ts";
import { refresh } from "../data/live.ts";
import { currentRoute, navigate } from "../data/route.ts";
import { createStore, useStore } from "../data/store.ts";
import { Icon, type IconName } from "./icon.tsx";
import { Callout, type Parent } from "./layout.tsx";

/** What an action can do with its dialog while it works. */
export interface Dialog {
  /** False once the operator has gone back. */
  isOpen(): boolean;
  /** Replaces "Working…" on the button. */
  progress(text: string): void;
  /** Opens a page, unless the operator has gone back: they may be typing somewhere else by now. */
  goTo(href: string): void;
}

interface ActionProps extends Parent {
  readonly label: string;
  readonly icon: IconName;
  readonly question: string;
  readonly kind?: "primary" | "danger";
  /** A name under which what is typed in the dialog is kept, even after going back, until the action succeeds. */
  readonly draft?: string;
  /** Gets the fields among the children, and answers a sentence that says what happened. */
  readonly perform: (fields: FormData, dialog: Dialog) => Promise<string>;
}

/** For each draft, the text of its fields in their order. */
const drafts = new Map<string | undefined, readonly string[]>();

function textFieldsOf(dialog: HTMLDialogElement | null): HTMLInputElement[] {
  return [...(dialog?.querySelectorAll<HTMLInputElement>(".entry-field :is(input, textarea, select)") ?? [])];
}

/** The question lives outside the page, so that an update cannot change or remove it while it is read. */
const asked = createStore<ActionProps | undefined>(undefined);
const notice = createStore<{ readonly text: string } | undefined>(undefined);
currentRoute.subscribe(() => asked.set(undefined));

/** A button that asks before it changes anything. Its children are the dialog's body. */
export function Action(props: ActionProps): VNode {
  return (
    <button type="button" class={props.kind} aria-haspopup="dialog" onClick={() => asked.set(props)}>
      <Icon name={props.icon} />
      {props.label}
    </button>
  );
}

interface ChoiceProps extends Parent {
  readonly name: string;
  readonly label: string;
  /** Makes it one of a group of radio buttons. */
  readonly value?: string;
}

export function Choice({ name, label, value, children }: ChoiceProps): VNode {
  return (
    <label class="choice">
      <input
        type={value === undefined ? "checkbox" : "radio"}
        name={name}
        value={value}
        required={value !== undefined}
      />
      <span>
        {label}
        <small>{children}</small>
      </span>
    </label>
  );
}

/** An optional remark, which the API keeps beside the name of who acted. */
export function NoteField(): VNode {
  return (
    <label class="entry-field">
      Note
      <textarea name="note" rows={2} placeholder="Optional. It is kept beside your name." />
    </label>
  );
}

export function noteOf(fields: FormData): string | undefined {
  return String(fields.get("note") ?? "").trim() || undefined;
}

export function ActionHost(): ComponentChildren {
  const action = useStore(asked);
  const shown = useStore(notice);
  useEffect(() => {
    const timer = setTimeout(() => notice.set(undefined), 6_000);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <>
      {action && <Question action={action} />}
      <div class="notice" role="status">
        {shown && <p>{shown.text}</p>}
      </div>
    </>
  );
}

function Question({ action }: { readonly action: ActionProps }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [busy, setBusy] = useState<string>();
  const [refusal, setRefusal] = useState<string>();
  useLayoutEffect(() => {
    for (const [index, field] of textFieldsOf(dialog.current).entries()) {
      field.value = drafts.get(action.draft)?.[index] ?? field.value;
    }
    dialog.current?.showModal();
  }, []);

  const alert = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (refusal) alert.current?.scrollIntoView({ block: "nearest" });
  }, [refusal]);

  function keepDraft(): void {
    const texts = textFieldsOf(dialog.current).map(({ value }) => value);
    if (action.draft !== undefined) drafts.set(action.draft, texts);
  }

  async function submit(event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    if (busy) return;
    setBusy("Working…");
    setRefusal(undefined);
    const sent = drafts.get(action.draft);
    const isOpen = (): boolean => dialog.current?.open === true;
    function goTo(href: string): void {
      if (isOpen()) navigate(href);
    }
    try {
      const text = await action.perform(new FormData(event.currentTarget), { isOpen, goTo, progress: setBusy });
      notice.set({ text });
      // A draft that was changed while the action worked has not been sent, so it stays.
      if (drafts.get(action.draft) === sent) drafts.delete(action.draft);
      dialog.current?.close();
    } catch (error) {
      if (isOpen()) setRefusal(messageOf(error));
      else notice.set({ text: `${action.label} failed: ${messageOf(error)}` });
    }
    setBusy(undefined);
    refresh();
  }

  return (
    <dialog ref={dialog} aria-labelledby="question" aria-describedby="consequence" onClose={() => asked.set(undefined)}>
      <form onSubmit={submit} onInput={keepDraft}>
        <h2 id="question">{action.question}</h2>
        <div id="consequence">{action.children}</div>
        <div ref={alert} role="alert">
          {refusal && (
            <Callout icon="warning" tone="bad">
              {refusal}
            </Callout>
          )}
        </div>
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            Go back
          </button>
          <button
            type="submit"
            class={action.kind === "danger" ? "primary danger" : "primary"}
            aria-disabled={busy !== undefined}
          >
            {busy ?? action.label}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
