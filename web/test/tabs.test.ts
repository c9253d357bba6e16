import assert from "node:assert/strict";
import { test } from "node:test";
import { pageOf } from "./harness";
import { insertedAfter, ncnn, phased, stages } from "./nets";

const NET = ncnn(stages(3));
const tabsOf = (...paths: string[]) => pageOf(...paths.map((path): [string, string] => [path, NET]));

test("closing a tab goes to its right neighbour, or else its left", async () => {
  const page = await tabsOf("a.param", "b.param", "c.param", "d.param");
  const { tabs, status } = page.viewer;
  await tabs.showModel("2");
  const shown = [];
  for (const id of ["2", "3", "0"]) {
    await tabs.close(id);
    shown.push(page.scene.model.name);
  }
  assert.deepEqual(shown, ["d.param", "b.param", "b.param"]);
  await tabs.close("1");
  assert.equal(status.value, "empty");
});

test("files of one name are told apart by their folders", async () => {
  const page = await tabsOf("v1/int8/net.param", "v2/int8/net.param", "fp16/net.param", "other.param");
  assert.deepEqual(
    page.viewer.models.entries.value.map(({ qualifier }) => qualifier),
    ["v1/int8", "v2/int8", "fp16", ""],
  );
});

test("a tab keeps its selection while it is edited in the background", async () => {
  const page = await tabsOf("a.param", "b.param");
  page.viewer.stage.select(page.layer("stage2/b"));
  await page.viewer.tabs.showModel("1");
  assert.equal((await page.settled()).selected, null);
  await page.edit("a.param", ncnn(insertedAfter(stages(3), "data", "new")));
  await page.viewer.tabs.showModel("0");
  assert.equal(page.selected, "stage2/b");
});

test("each graph of a model keeps its own selection, and going there is one step of history", async () => {
  const page = await pageOf(["net.prototxt", phased("TRAIN", "TEST")]);
  const [{ tabs, stage }, main] = [page.viewer, page.scene.graph];
  let steps = 0;
  tabs.onLeave = () => steps++;
  stage.select(page.layer("only_TEST"));
  await Promise.all([tabs.showGraph(1 - main), tabs.showGraph(1 - main)]);
  assert.deepEqual([stage.selection.value, steps], [null, 1]);
  await tabs.showGraph(main);
  assert.equal((await page.settled()).selected, "only_TEST");
});

test("an error notice goes when the user goes on", async () => {
  const page = await tabsOf("a.param", "b.param");
  const { notices, files, tabs, stage } = page.viewer;
  for (const goOn of [
    () => tabs.showModel("1"),
    () => stage.select(page.layer("data")),
    () => files.openExample(),
  ]) {
    await files.openAddress("nonsense");
    assert.equal(notices.current.value?.severity, "error");
    await goOn();
    await page.settled();
    assert.equal(notices.current.value, null);
  }
});
