import { BelayError } from "../errors.ts";
import { isJsonObject, type Json } from "../json.ts";
import { LIMITS } from "../limits.ts";
import type { WorkflowSpec } from "./manifest.ts";

/** Whether the workflow's code may count on `event`, so that a manual start has to name a stored delivery. */
export function needsDelivery(workflow: WorkflowSpec): boolean {
  return workflow.on.length > 0 && !workflow.hasInput && workflow.inputKey === undefined;
}

/** A field that is null counts as missing. */
function fieldOf(input: Json | undefined, field: string): Json | undefined {
  return isJsonObject(input) && Object.hasOwn(input, field) ? (input[field] ?? undefined) : undefined;
}

/**
 * A manual run's key, from its input as that was `given` and as its schema `parsed` it. No webhook can cancel a run
 * without a key, so a field may be missing only if `mayLack` says so, and then there is no key.
 */
export function keyFromInput(
  template: string,
  { given, parsed }: { readonly given: Json | undefined; readonly parsed: Json | undefined },
  mayLack: boolean,
): string | undefined {
  let complete = true;
  const key = template.replace(/\{([^{}]+)\}/g, (_, field: string) => {
    const value = fieldOf(parsed, field);
    if (value === undefined || value === "") {
      const wasGiven = fieldOf(given, field) !== undefined;
      if (!mayLack || wasGiven) throw new BelayError("invalid", whyMissing(template, field, given));
      complete = false;
      return "";
    }
    if (typeof value === "string" || Number.isSafeInteger(value)) return String(value);
    const problem = `The input's ${field} goes into the key ${template}, so it must be a string or a whole number`;
    throw new BelayError("invalid", `${problem} below 2^53. Pass it as a string.`);
  });
  if (key.length > LIMITS.keyLength) {
    throw new BelayError(
      "invalid",
      `The input makes a key of ${key.length} characters. The limit is ${LIMITS.keyLength}.`,
    );
  }
  return complete ? key : undefined;
}

function whyMissing(template: string, field: string, given: Json | undefined): string {
  const need = `The key ${template} needs the input's ${field}`;
  const value = fieldOf(given, field);
  if (value === "") return `${need}, which is empty. Give it a value.`;
  if (value !== undefined) return `${need}, which the input schema leaves out. Add it to the schema.`;
  const twin = Object.keys(isJsonObject(given) ? given : {}).find(
    (name) => name !== field && name.trim().toLowerCase() === field.toLowerCase(),
  );
  if (twin !== undefined) return `${need}, and the input has ${JSON.stringify(twin)}. Spell it "${field}".`;
  return `${need}. Give it, or make it optional in an input schema to allow runs that no webhook can cancel.`;
}
