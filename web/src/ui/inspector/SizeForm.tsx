import { useSignal } from "@preact/signals";
import type { Input } from "../../protocol";
import { messageOf } from "../../transport";
import { useViewer } from "../chrome";
import { Callout, Name } from "../widgets/controls";
import { TextButton } from "./blocks";
import { parseSize, sizeText, suggestionsFor, symbolsOf } from "./sizes";

/** A field for each symbol of the graph's inputs, and one for each input in `asked`. */
export function SizeForm({ inputs, asked }: { inputs: Input[]; asked: Input[] }) {
  const viewer = useViewer();
  const symbols = useSignal<Record<string, string>>(
    Object.fromEntries(symbolsOf(inputs).map((symbol) => [symbol, /batch|^n$/i.test(symbol) ? "1" : ""])),
  );
  const texts = useSignal<ReadonlyMap<string, string>>(new Map());
  const problem = useSignal<{ text: string; field?: string } | null>(null);
  /** The errors in the model that the last sizes would cause. */
  const errors = useSignal<string[]>([]);
  const isSending = useSignal(false);
  const textOf = (input: Input) => texts.value.get(input.name) ?? sizeText(input.shape);
  const type = (input: Input, text: string) => (texts.value = new Map(texts.value).set(input.name, text));

  const sizeOf = (input: Input) => {
    try {
      return parseSize(textOf(input), input, symbols.value);
    } catch (error) {
      throw asked.includes(input) && texts.value.has(input.name)
        ? new Error(`${input.name}: ${messageOf(error)}`, { cause: input.name })
        : error;
    }
  };
  const apply = async (force = false) => {
    isSending.value = true;
    errors.value = [];
    try {
      const sizes = inputs
        .filter((input) => textOf(input).trim())
        .map((input) => [input, sizeOf(input)] as const)
        .filter(([input, size]) => sizeText(size) !== sizeText(input.shape));
      if (!sizes.length) throw new Error("Type a size first.");
      const given = Object.fromEntries(sizes.map(([{ name }, size]) => [name, size]));
      const caused = await viewer.tabs.setInputs({ inputs: given, force });
      errors.value = force ? [] : caused;
      problem.value = null;
    } catch (error) {
      problem.value = {
        text: messageOf(error),
        field: error instanceof Error ? String(error.cause) : undefined,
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
      {symbolsOf(inputs).map((symbol) => (
        <label key={symbol}>
          <Name>{symbol}</Name>
          <input
            class="nl-input"
            inputMode="numeric"
            placeholder="a number"
            value={symbols.value[symbol]}
            onInput={(event) => (symbols.value = { ...symbols.value, [symbol]: event.currentTarget.value })}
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
              aria-invalid={problem.value?.field === input.name}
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
