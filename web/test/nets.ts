/** Small networks, and the text of their files. */

/** It writes one value, which has its name. Without inputs it is the network's input. */
export interface Layer {
  name: string;
  inputs: string[];
}

export const layer = (name: string, ...inputs: string[]): Layer => ({ name, inputs });

/** Each stage is a scope of five layers: a residual block between two plain ones. */
export function stages(count: number): Layer[] {
  const layers = [layer("data")];
  for (let stage = 0; stage < count; stage++) {
    const name = (part: string) => `stage${stage}/${part}`;
    layers.push(
      layer(name("in"), layers[layers.length - 1].name),
      layer(name("a"), name("in")),
      layer(name("b"), name("a")),
      layer(name("sum"), name("b"), name("in")),
      layer(name("out"), name("sum")),
    );
  }
  return layers;
}

/** Puts a new layer between a layer and all its readers. */
export function insertedAfter(layers: Layer[], after: string, name: string): Layer[] {
  return layers.flatMap((each) => {
    const rewired = layer(each.name, ...each.inputs.map((input) => (input === after ? name : input)));
    return each.name === after ? [rewired, layer(name, after)] : [rewired];
  });
}

/** Its readers get its first input instead. */
export function without(layers: Layer[], name: string): Layer[] {
  const source = layers.find((each) => each.name === name)?.inputs[0] ?? "";
  return layers
    .filter((each) => each.name !== name)
    .map((each) => layer(each.name, ...each.inputs.map((input) => (input === name ? source : input))));
}

const readsOf = (layers: Layer[], name: string) =>
  layers.flatMap(({ inputs }) => inputs).filter((input) => input === name).length;

/** ncnn wants a Split wherever a value is read twice. These are named VALUE_split. */
export function ncnn(layers: Layer[]): string {
  const copies = new Map<string, string[]>();
  const lines = layers.flatMap(({ name, inputs }) => {
    const read = inputs.map((input) => copies.get(input)?.shift() ?? input);
    const [op, settings] = [
      ["Input", "0=8 1=8 2=4"],
      ["Convolution", "0=4 1=1 5=1 6=16"],
    ][read.length] ?? ["Eltwise", "0=1"];
    const line = `${op} ${name} ${read.length} 1 ${read.join(" ")} ${name} ${settings}`;
    const count = readsOf(layers, name);
    if (count < 2) return [line];
    const outputs = Array.from({ length: count }, (_, copy) => `${name}_${copy}`);
    copies.set(name, outputs);
    return [line, `Split ${name}_split 1 ${count} ${name} ${outputs.join(" ")}`];
  });
  const values = lines.reduce((sum, line) => sum + Number(line.split(" ")[3]), 0);
  return ["7767517", `${lines.length} ${values}`, ...lines, ""].join("\n");
}

/** A layer with one input works in place where it can, so that cards are stacks. */
export function caffe(layers: Layer[]): string {
  const blobs = new Map<string, string>();
  const lines = layers.map(({ name, inputs }) => {
    const bottoms = inputs.map((input) => blobs.get(input));
    const isInPlace = inputs.length === 1 && readsOf(layers, inputs[0]) === 1;
    blobs.set(name, isInPlace ? String(bottoms[0]) : name);
    const type = ['"Input" input_param { shape { dim: 1 dim: 4 } }', '"ReLU"'][inputs.length] ?? '"Eltwise"';
    return `layer { name: "${name}" type: ${type} ${bottoms.map((each) => `bottom: "${each}"`).join(" ")} top: "${blobs.get(name)}" }`;
  });
  return lines.join("\n");
}

/** A Caffe net in which each of these phases has a layer of its own. */
export function phased(...phases: string[]): string {
  const own = phases.map(
    (phase) =>
      `layer { name: "only_${phase}" type: "ReLU" bottom: "data" top: "y" include { phase: ${phase} } }`,
  );
  return [caffe([layer("data")]), ...own].join("\n");
}
