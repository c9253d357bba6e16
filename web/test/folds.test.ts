import assert from "node:assert/strict";
import { test } from "node:test";
import { pageOf } from "./harness";
import { ncnn, stages } from "./nets";

async function lookingAt(name: string) {
  const page = await pageOf(["net.param", ncnn(stages(40))]);
  await page.viewer.graph.reveal(page.layer(name));
  page.viewer.stage.select(null);
  return page;
}

test("fold all and unfold all come back to the same place", async () => {
  const page = await lookingAt("stage25/b");
  const spot = page.spotOf(page.layer("stage25/b"));
  await page.run("fold-all");
  assert.ok(page.scene.hides(page.layer("stage25/b")));
  await page.run("unfold-all");
  assert.deepEqual(page.spotOf(page.layer("stage25/b")), spot);
});

test("a small move in between still comes back to the same layer", async () => {
  const page = await lookingAt("stage25/sum");
  await page.run("fold-all");
  page.viewer.stage.viewport.panBy(3, 2);
  await page.run("unfold-all");
  assert.ok(Math.abs(page.spotOf(page.layer("stage25/sum"))[1]) < 100);
});

test("a group stays where it is as it folds, and revealing a layer opens it again", async () => {
  const page = await lookingAt("stage25/in");
  await page.viewer.graph.fold({ base: "open" });
  const spot = page.spotOf(page.group("stage25"));
  await page.viewer.graph.fold(page.group("stage25"));
  assert.deepEqual([page.folded, page.spotOf(page.group("stage25"))], [["stage25"], spot]);
  await page.viewer.graph.reveal(page.layer("stage25/b"));
  assert.deepEqual([page.folded, page.selected], [[], "stage25/b"]);
});
