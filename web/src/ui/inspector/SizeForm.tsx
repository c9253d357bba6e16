import { useSignal } from "@preact/signals";
import type { FreeSize, Input } from "../../protocol";
import { messageOf } from "../../transport";
import { useViewer } from "../chrome";
import { Callout, Name } from "../widgets/controls";
import { TextButton } from "./blocks";
import { parseFreeSize, parseSize, sizeText, suggestionsFor } from "./sizes";

/** A field for each free size, and one for each input in `asked`. A free size without a number stays free. */
export function SizeForm({ freeSizes, asked }: { freeSizes: FreeSize[]; asked: Input[] }) {
  const viewer = useViewer();
  const numbers = useSignal<ReadonlyMap<string, string>>(new Map());
  const texts = useSignal<ReadonlyMap<string, string>>(new Map());
  const problem = useSignal<{ text: string; field?: unknown } | null>(null);
  /** The errors in the model that the last sizes would cause. */
  const errors = useSignal<string[]>([]);
  const isSending = useSignal(false);
  const textOf = (input: Input) => texts.value.get(input.name) ?? sizeText(input.shape);
  const type = (input: Input, text: string) => (texts.value = new Map(texts.value).set(input.name, text));

  const numberOf = ({ name, value, isBatch }: FreeSize) =>
    numbers.value.get(name) ?? String(value ?? (isBatch ? 1 : ""));

  const apply = async (force = false) => {
    isSending.value = true;
    errors.value = [];
    try {
      const sizes = asked
        .filter((input) => textOf(input).trim() && textOf(input) !== sizeText(input.shape))
        .map((input) => [input.name, parseSize(textOf(input), input)] as const);
      const dims = freeSizes
        .filter((size) => numberOf(size).trim())
        .map((size) => [size.name, parseFreeSize(numberOf(size), size)] as const);
      const hasNewNumber = freeSizes.some((size) => numberOf(size).trim() !== String(size.value ?? ""));
      if (!sizes.length && !hasNewNumber) throw new Error("Type a size first.");
      const given = { inputs: Object.fromEntries(sizes), dims: Object.fromEntries(dims) };
      const caused = await viewer.tabs.setInputs({ ...given, force });
      errors.value = force ? [] : caused;
      problem.value = null;
    } catch (error) {
      problem.value = {
        text: messageOf(error),
        field: error instanceof Error ? error.cause : undefined,
      };
    }
    isSending.value = false;
  };
  const suggest = (input: Input, size: string) => {
    type(input, size);
    if (asked.length === 1) void apply();
  };
  return (
    <form
      class="nl-sizes"
      onInput={() => (errors.value = [])}
      onSubmit={(event) => {
        event.preventDefault();
        void apply();
      }}
    >
      {freeSizes.map((size) => (
        <label key={size.name} class="nl-free-size">
          <Name>{size.name}</Name>
          <input
            class="nl-input"
            inputMode="numeric"
            placeholder="free"
            aria-invalid={problem.value?.field === size}
            value={numberOf(size)}
            onInput={(event) =>
              (numbers.value = new Map(numbers.value).set(size.name, event.currentTarget.value))
            }
          />
        </label>
      ))}
      {asked.map((input) => (
        <div key={input.name}>
          <label>
            <Name>{input.name}</Name>
            <input
              class="nl-input"
              spellcheck={false}
              placeholder={sizeText(input.suggested) || "sizes, outermost first"}
              aria-invalid={problem.value?.field === input}
              value={textOf(input)}
              onInput={(event) => type(input, event.currentTarget.value)}
            />
          </label>
          <div class="nl-chips">
            {suggestionsFor(input).map((size) => (
              <button key={size} type="button" onClick={() => suggest(input, size)}>
                {size}
              </button>
            ))}
          </div>
        </div>
      ))}
      <footer>
        {problem.value && <Callout severity="error">{problem.value.text}</Callout>}
        {errors.value.length > 0 && (
          <Callout severity="error">
            <b>The model does not work at this size.</b>
            {errors.value.map((error) => (
              <p key={error}>{error}</p>
            ))}
            <TextButton onClick={() => apply(true)}>Show it anyway</TextButton>
          </Callout>
        )}
        <button type="submit" class="nl-button nl-primary" disabled={isSending.value}>
          Work out shapes
        </button>
      </footer>
    </form>
  );
}
