import assert from "node:assert/strict";
import { test } from "node:test";
import { pageOf } from "./harness";
import { caffe, insertedAfter, layer, ncnn, phased, stages } from "./nets";

const NET = stages(12);

test("a link brings the direction, the folds, the selection, the trace and the place, also after an edit", async () => {
  const page = await pageOf(["net.param", ncnn(NET)]);
  await page.run("toggle-horizontal");
  await page.viewer.graph.fold({ base: "open" });
  await page.viewer.graph.fold(page.group("stage9"));
  await page.viewer.graph.reveal(page.layer("stage7/b"));
  await page.run("trace-downstream", "zoom-in");
  const link = String(page.viewer.tabs.link());

  await page.server.save("net.param", ncnn(insertedAfter(NET, "data", "new")));
  const other = await page.server.page(link);
  assert.deepEqual([other.scene.horizontal, other.folded, other.selected], [true, ["stage9"], "stage7/b"]);
  assert.deepEqual(other.litLayers, page.litLayers);
  assert.deepEqual(other.spotOf(other.layer("stage7/b")), page.spotOf(page.layer("stage7/b")));
  assert.equal(other.viewer.stage.viewport.camera.value.scale, 1.3);
});

test("any name survives a link", async () => {
  const name = "a,b&c=d~1#e%41 卷";
  const page = await pageOf(["a&b.prototxt", caffe([layer("data"), layer(name, "data")])]);
  page.viewer.stage.select(page.layer(name));
  const { hash } = new URL(`http://localhost/#${page.viewer.tabs.link()}`);
  assert.equal((await page.server.page(hash)).selected, name);
});

test("a link names its graph", async () => {
  const page = await pageOf(["net.prototxt", phased("TRAIN", "TEST")]);
  await page.viewer.tabs.showGraph(1 - page.scene.graph);
  const link = String(page.viewer.tabs.link());
  assert.equal((await page.server.page(link)).structure.title(1), "only_TRAIN");
});

test("a link to a model that is not open shows no other", async () => {
  const page = await pageOf(["first.param", ncnn(NET)], ["second.param", ncnn(NET)]);
  const link = String(page.viewer.tabs.link());
  await page.viewer.tabs.close("0");
  const later = await pageOf(["third.param", ncnn(NET)]);
  for (const { server } of [page, later]) {
    const { viewer } = await server.page(link);
    await viewer.tabs.refresh();
    assert.deepEqual([viewer.status.value, viewer.tabs.current.value], ["error", null]);
    assert.match(String(viewer.graph.error.value), /first\.param, which is not open/);
  }
});

test("what makes no sense in a link is passed over", async () => {
  const { server } = await pageOf(["net.param", ncnn(NET)]);
  const page = await server.page(
    "#model=0,net.param&folds=x&folded=%&select=layer,gone&trace=both&at=a,b&&=",
  );
  assert.deepEqual([page.selected, page.folded, page.litLayers], [null, [], []]);
});
