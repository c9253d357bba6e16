import { useSignal } from "@preact/signals";
import type { TensorChoice } from "../../protocol";
import { useAnswer } from "../chrome";
import { placeOf } from "../format";
import { Pending } from "../widgets/controls";
import { Section } from "./blocks";
import { Pager } from "./Pager";

/** Splits values into short lines, and starts a new line at the end of each row of the last axis. */
function linesOf(start: number, values: string[], rowLength: number): { index: number; cells: string[] }[] {
  const longest = Math.max(...values.map(({ length }) => length));
  const columns = longest <= 4 ? 6 : longest <= 14 ? 3 : 1;
  const lines: { index: number; cells: string[] }[] = [];
  values.forEach((value, offset) => {
    const line = lines.at(-1);
    if (line && line.cells.length < columns && (start + offset) % rowLength) line.cells.push(value);
    else lines.push({ index: start + offset, cells: [value] });
  });
  return lines;
}

export function Values({ choice, shape }: { choice: TensorChoice; shape: number[] }) {
  const page = useSignal(0);
  const { data, error } = useAnswer("tensor-values", { ...choice, page: page.value });
  if (!data) return <Pending error={error} />;
  const rowLength = shape.findLast((length) => length > 1) ?? 1;
  return (
    <Section title="Values" tools={<Pager page={page} pages={data.pages} noun="page of values" />}>
      <div class="nl-values">
        <table>
          <tbody>
            {linesOf(data.start, data.values, rowLength).map(({ index, cells }) => (
              <tr key={index}>
                <th scope="row">{placeOf(index, shape).join(",")}</th>
                {cells.map((cell, place) => (
                  <td key={place}>{cell}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Section>
  );
}
