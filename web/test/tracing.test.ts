import assert from "node:assert/strict";
import { test } from "node:test";
import { type Page, pageOf } from "./harness";
import { caffe, layer, ncnn } from "./nets";

/** The group `two` has two lanes that never meet. */
const LANES = [
  layer("left"),
  layer("right"),
  layer("two/a", "left"),
  layer("two/b", "right"),
  layer("first", "two/a"),
  layer("second", "two/b"),
];

async function traced(page: Page, part: Parameters<Page["spotOf"]>[0], direction: string) {
  page.viewer.stage.select(part);
  await page.run(`trace-${direction}`);
  return page.litLayers;
}

test("a trace through a folded group lights only what feeds the selection", async () => {
  const page = await pageOf(["net.param", ncnn(LANES)]);
  assert.deepEqual(await traced(page, page.layer("first"), "upstream"), ["first", "left", "two/a"]);
  await page.run("fold-all");
  assert.deepEqual(page.litCards, ["first", "left", "two"]);
  assert.equal(page.viewer.stage.traced.value?.edges.filter(Boolean).length, 2);
});

test("a trace from a group starts at all its layers", async () => {
  const page = await pageOf(["net.param", ncnn(LANES)]);
  assert.deepEqual(await traced(page, page.group("two"), "downstream"), [
    "first",
    "second",
    "two/a",
    "two/b",
  ]);
});

test("a trace from a connection leaves out the other outputs of its writer", async () => {
  const text = `layer { name: "source" type: "Data" top: "data" top: "label" }
    layer { name: "body" type: "ReLU" bottom: "data" top: "score" }
    layer { name: "loss" type: "SoftmaxWithLoss" bottom: "score" bottom: "label" top: "cost" }`;
  const page = await pageOf(["net.prototxt", text]);
  assert.deepEqual(await traced(page, page.value("label"), "downstream"), ["loss"]);
  assert.deepEqual(await traced(page, page.value("label"), "upstream"), ["source"]);
});

test("a trace from an input that no layer writes leaves out the other inputs of its reader", async () => {
  const text = `input: "a" input_shape { dim: 1 } input: "b" input_shape { dim: 1 }
    layer { name: "sum" type: "Eltwise" bottom: "a" bottom: "b" top: "y" }`;
  const page = await pageOf(["net.prototxt", text]);
  await traced(page, page.value("a"), "both");
  assert.deepEqual(page.litCards, ["a", "sum", "y"]);
});

test("a constant that is shown as a row does not light its other readers", async () => {
  const text = `7767517\n6 7
    Input x 0 1 x 0=4\nInput y 0 1 y 0=4\nMemoryData c 0 1 c 0=4\nSplit fork 1 2 c c0 c1
    BinaryOp first 2 1 x c0 p\nBinaryOp second 2 1 y c1 q\n`;
  const page = await pageOf(["net.param", text]);
  assert.deepEqual(await traced(page, page.layer("second"), "upstream"), ["c", "fork", "second", "y"]);
  assert.deepEqual(page.litCards, ["second", "y"]);
});

test("a trace starts at the selected layer of a stack, and its key turns it off", async () => {
  const page = await pageOf([
    "net.prototxt",
    caffe([layer("x"), layer("y"), layer("sum", "x", "y"), layer("relu", "sum")]),
  ]);
  assert.deepEqual(await traced(page, page.layer("relu"), "downstream"), ["relu"]);
  assert.deepEqual(await traced(page, page.layer("sum"), "downstream"), ["relu", "sum"]);
  assert.deepEqual(await traced(page, page.layer("sum"), "downstream"), []);
});
