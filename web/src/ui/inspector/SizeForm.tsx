import { useSignal } from "@preact/signals";
import { messageOf } from "../../transport";
import type { Input } from "../answers";
import { useViewer } from "../chrome";
import { Callout } from "../widgets/controls";
import { parseSize, sizeText, suggestionsFor, symbolsOf } from "./sizes";

/** A field for each symbol of the graph's inputs, and one for each input in `asked`. */
export function SizeForm({ inputs, asked }: { inputs: Input[]; asked: Input[] }) {
  const viewer = useViewer();
  const symbols = useSignal<Record<string, string>>(
    Object.fromEntries(symbolsOf(inputs).map((symbol) => [symbol, /batch|^n$/i.test(symbol) ? "1" : ""])),
  );
  const texts = useSignal<ReadonlyMap<string, string>>(new Map());
  const problem = useSignal<string | null>(null);
  const isSending = useSignal(false);
  const textOf = (input: Input) => texts.value.get(input.name) ?? sizeText(input.shape);
  const type = (input: Input, text: string) => (texts.value = new Map(texts.value).set(input.name, text));

  const apply = async () => {
    isSending.value = true;
    try {
      const sizes = inputs
        .filter((input) => textOf(input).trim())
        .map((input) => [input, parseSize(textOf(input), input, symbols.value)] as const)
        .filter(([input, size]) => sizeText(size) !== sizeText(input.shape));
      if (!sizes.length) throw new Error("Type a size first.");
      await viewer.setInputs(Object.fromEntries(sizes.map(([{ name }, size]) => [name, size])));
      problem.value = null;
    } catch (error) {
      problem.value = messageOf(error);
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
      onSubmit={(event) => {
        event.preventDefault();
        void apply();
      }}
    >
      {symbolsOf(inputs).map((symbol) => (
        <label key={symbol}>
          <span class="nl-clip" title={symbol}>
            {symbol}
          </span>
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
            <span class="nl-clip" title={input.name}>
              {input.name}
            </span>
            <input
              class="nl-input"
              spellcheck={false}
              placeholder={sizeText(input.suggested) || "sizes, outermost first"}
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
      {problem.value && <Callout severity="error">{problem.value}</Callout>}
      <button type="submit" class="nl-button nl-primary" disabled={isSending.value}>
        Work out shapes
      </button>
    </form>
  );
}
