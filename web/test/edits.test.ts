/** The page keeps its place, and tells the truth, while a model's file is edited. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { pageOf } from "./harness";
import { caffe, insertedAfter, layer, ncnn, phased, stages, without } from "./nets";

const FILE = "net.param";
const NET = stages(12);
const longer = ["data", "stage0/a", "stage1/a"].reduce(
  (net, after) => insertedAfter(net, after, `${after}2`),
  NET,
);

test("the selection, the folds, the trace and the place outlast an insertion", async () => {
  const page = await pageOf([FILE, ncnn(NET)]);
  const { graph } = page.viewer;
  await graph.fold({ base: "open" });
  await graph.fold(page.group("stage3"));
  await graph.reveal(page.layer("stage7/b"));
  await page.run("trace-downstream");
  const [spot, lit] = [page.spotOf(page.layer("stage7/b")), page.litLayers];

  await page.edit(FILE, ncnn(longer));
  assert.equal(page.scene.model.revision, 1);
  assert.equal(page.selected, "stage7/b");
  assert.deepEqual(page.folded, ["stage3"]);
  assert.deepEqual(page.litLayers, lit);
  assert.deepEqual(page.spotOf(page.layer("stage7/b")), spot);
});

test("a selected connection, weight or group outlasts an insertion", async () => {
  for (const name of ["stage5/a", "stage5/a.bias", "stage5"]) {
    const page = await pageOf([FILE, ncnn(NET)]);
    const weight = { ...page.layer("stage5/a"), kind: "tensor", slot: 1 } as const;
    page.viewer.stage.select(
      [page.value("stage5/a"), weight, page.group("stage5")].find((part) => page.nameOf(part) === name) ??
        null,
    );
    await page.edit(FILE, ncnn(longer));
    assert.equal(page.selected, name);
  }
});

test("a deleted layer's selection and trace go to no other, and the place stays", async () => {
  const page = await pageOf([FILE, ncnn(NET)]);
  await page.viewer.graph.reveal(page.layer("stage7/b"));
  await page.run("trace-upstream");
  const spots = () => ["stage7/a", "stage7/sum"].map((name) => page.spotOf(page.layer(name))[1]);
  const before = spots();
  await page.edit(FILE, ncnn(without(longer, "stage7/b")));
  assert.deepEqual([page.selected, page.viewer.stage.trace.value], [null, null]);
  assert.ok(spots().some((spot, index) => spot === before[index]));
});

test("of two layers with one name, the selection stays with its own or goes", async () => {
  const twins = (...outputs: string[]) =>
    [
      caffe([layer("data")]),
      ...outputs.map((top) => `layer { name: "twin" type: "ReLU" bottom: "data" top: "${top}" }`),
    ].join("\n");
  const page = await pageOf(["net.prototxt", twins("a", "b")]);
  page.viewer.stage.select({ kind: "node", node: 2 });
  await page.edit("net.prototxt", twins("c", "a", "b"));
  assert.deepEqual(page.viewer.stage.selection.value, { kind: "node", node: 3 });
  await page.edit("net.prototxt", twins("c", "a"));
  assert.equal(page.selected, null);
});

test("a group that the user has folded stays so when the graph grows into one that starts folded", async () => {
  const page = await pageOf([FILE, ncnn(stages(58))]);
  await page.viewer.graph.fold(page.group("stage3"));
  await page.edit(FILE, ncnn(stages(62)));
  const { group } = page.group("stage3");
  assert.ok(page.structure.groups[group].startsFolded);
  assert.ok(!page.viewer.graph.folds.value.flipped.includes(group));
});

test("folding before the page has heard of an edit folds the group that was meant", async () => {
  const page = await pageOf([FILE, ncnn(NET)]);
  await page.viewer.graph.fold({ base: "open" });
  await page.server.save(FILE, ncnn(insertedAfter(insertedAfter(NET, "data", "stem/a"), "stem/a", "stem/b")));
  await page.viewer.graph.fold(page.group("stage3"));
  await page.settled();
  assert.deepEqual([page.scene.model.revision, page.folded], [1, ["stage3"]]);
  assert.equal(page.viewer.notices.current.value, null);
});

test("an error lasts until the file is repaired, and the same one counts again", async () => {
  const page = await pageOf([FILE, ncnn(NET)]);
  const entry = () => page.viewer.tabs.current.value;
  await page.edit(FILE, "");
  const first = entry();
  assert.match(String(first?.error), /empty/);
  await page.edit(FILE, "");
  assert.equal(entry()?.error, first?.error);
  assert.notEqual(entry()?.failedAt, first?.failedAt);
  await page.edit(FILE, ncnn(longer));
  assert.deepEqual([entry()?.error, page.viewer.notices.current.value], [null, null]);
});

test("a file that did not open at first shows its latest error, and then its graph", async () => {
  const page = await pageOf([FILE, ""]);
  await page.edit(FILE, "<html></html>");
  assert.match(String(page.viewer.graph.error.value), /web page/);
  await page.edit(FILE, ncnn(NET));
  assert.equal(page.scene.model.name, FILE);
});

test("when the phase on show is deleted, the page goes to the main graph and says why", async () => {
  const page = await pageOf(["net.prototxt", phased("TRAIN", "TEST")]);
  await page.viewer.tabs.showGraph(1 - page.scene.graph);
  await page.edit("net.prototxt", phased());
  assert.deepEqual([page.scene.graph, page.scene.model.revision], [0, 1]);
  assert.match(String(page.viewer.notices.current.value?.text), /no longer has the graph TRAIN/);
});

test("the page notices that the server has gone, keeps its picture, and catches up later", async () => {
  const page = await pageOf([FILE, ncnn(NET)]);
  await page.server.save(FILE, ncnn(longer));
  page.server.isDown = true;
  await page.run("fold-all");
  assert.match(String(page.viewer.models.connectionError.value), /does not answer/);
  assert.deepEqual([page.scene.model.revision, page.viewer.graph.folds.value.base], [0, "auto"]);
  page.server.isDown = false;
  await page.viewer.tabs.refresh();
  assert.deepEqual([page.scene.model.revision, page.viewer.models.connectionError.value], [1, null]);
});

test("a selected connection out of a folded group does not unfold it at an edit", async () => {
  const page = await pageOf([FILE, ncnn(NET)]);
  await page.viewer.graph.fold(page.group("stage3"));
  page.viewer.stage.select(page.value("stage3/out"));
  await page.edit(FILE, ncnn(longer));
  assert.deepEqual([page.selected, page.folded], ["stage3/out", ["stage3"]]);
});
