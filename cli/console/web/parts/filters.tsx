import type { TargetedSubmitEvent, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { get } from "../data/api.ts";
import { useWebhooks, useWorkflows } from "../data/lists.ts";
import { dataOf } from "../data/live.ts";
import { hrefWith, navigate } from "../data/route.ts";

/** A cursor belongs to the filters that made it. */
function setFilter(name: string, value: string): void {
  navigate(hrefWith({ [name]: value, cursor: null }));
}

interface SelectProps {
  readonly label: string;
  /** Its name in the page's query. */
  readonly name: string;
  readonly value: string | undefined;
  readonly options: readonly string[];
  /** The label of the choice that filters nothing, if there is one. */
  readonly all?: string;
  readonly describe?: (option: string) => string;
}

export function SelectFilter({ label, name, value = "", options, all, describe = String }: SelectProps): VNode {
  // A link can name something that is no longer deployed.
  const choices = value === "" || options.includes(value) ? options : [...options, value];
  return (
    <select aria-label={label} value={value} onChange={(event) => setFilter(name, event.currentTarget.value)}>
      {all && <option value="">{all}</option>}
      {choices.map((option) => (
        <option key={option} value={option}>
          {describe(option)}
        </option>
      ))}
    </select>
  );
}

export function WorkflowFilter({ value }: Pick<SelectProps, "value">): VNode {
  const options = dataOf(useWorkflows())?.items.map(({ id }) => id) ?? [];
  return <SelectFilter label="Workflow" name="workflow" value={value} options={options} all="All workflows" />;
}

export function WebhookFilter({ value }: Pick<SelectProps, "value">): VNode {
  const options = dataOf(useWebhooks())?.items.map(({ name }) => name) ?? [];
  return <SelectFilter label="Webhook" name="webhook" value={value} options={options} all="All webhooks" />;
}

interface TextProps extends Pick<SelectProps, "label" | "name"> {
  readonly value?: string;
  readonly hint: string;
  readonly action: string;
  /** Gives the value that what was typed stands for. */
  readonly resolve?: (typed: string) => Promise<string>;
}

export function TextFilter({ label, name, value = "", hint, action, resolve }: TextProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  // The field follows the address only when that changes, so that an update never undoes typing.
  useLayoutEffect(() => {
    if (input.current) input.current.value = value;
  }, [value]);

  async function submit(event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    const typed = input.current?.value ?? "";
    const address = location.hash;
    const meant = typed === value ? value : resolve ? await resolve(typed.trim()) : typed.trim();
    if (location.hash === address) setFilter(name, meant);
  }

  return (
    <form class="search" onSubmit={submit}>
      <input ref={input} type="search" aria-label={label} placeholder={hint} autocomplete="off" spellcheck={false} />
      <button type="submit">{action}</button>
    </form>
  );
}

/** The one key that a number or an address stands for. Failing that, the text is taken as it is. */
async function keyFor(typed: string): Promise<string> {
  // A bare number can be a whole key.
  if (/^\d*$/.test(typed)) return typed;
  const { keys } = await get("/search", { query: { q: typed } }).catch(() => ({ keys: [] }));
  return (keys.length === 1 && keys[0]) || typed;
}

export function KeyFilter(props: Pick<TextProps, "value" | "action">): VNode {
  return <TextFilter label="Key" name="key" hint="Key, such as my-org/web#42" resolve={keyFor} {...props} />;
}
