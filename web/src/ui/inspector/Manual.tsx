/** Renders the subset of Markdown that operator manuals use. Other markup stays as written, and links become text. */

function Inline({ text }: { text: string }) {
  const parts = text.replace(/\[([^\]\n]+)\]\([^)\n]*\)/g, "$1").split(/(`[^`]+`|\*\*[^*]+\*\*)/);
  return (
    <>
      {parts.map((part, place) => {
        if (place % 2 === 0) return part;
        return part[0] === "`" ? (
          <code key={place}>{part.slice(1, -1)}</code>
        ) : (
          <b key={place}>{part.slice(2, -2)}</b>
        );
      })}
    </>
  );
}

function Prose({ text }: { text: string }) {
  const blocks = text.split(/\n\s*\n|\n(?=\s*[-*] |#+ )|(?<=^#+ .*)\n/m).map((block) => block.trim());
  return (
    <>
      {blocks.filter(Boolean).map((block, place) => {
        const [, sign, words] = /^(?:(#+|[-*]) )?(.*)$/s.exec(block) ?? [];
        const Tag = sign?.[0] === "#" ? "h3" : "p";
        return (
          <Tag key={place} class={sign && Tag === "p" ? "nl-bullet" : undefined}>
            <Inline text={words} />
          </Tag>
        );
      })}
    </>
  );
}

export function Manual({ markdown }: { markdown: string }) {
  return (
    <div class="nl-section nl-manual">
      {markdown.split(/^\s*```.*\n?/m).map((text, place) =>
        place % 2 ? (
          <pre key={place}>
            <code>{text}</code>
          </pre>
        ) : (
          <Prose key={place} text={text} />
        ),
      )}
    </div>
  );
}
