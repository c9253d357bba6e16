/** Looks up ids by name, where several may share one name. The index is built on first use. */
export class NameIndex {
  private ids: Map<string, number[]> | undefined;

  constructor(
    private readonly count: number,
    readonly nameOf: (id: number) => string,
  ) {}

  idsOf(name: string): readonly number[] {
    if (!this.ids) {
      this.ids = new Map();
      for (let id = 0; id < this.count; id++) {
        const each = this.nameOf(id);
        if (!this.ids.get(each)?.push(id)) this.ids.set(each, [id]);
      }
    }
    return this.ids.get(name) ?? [];
  }

  /** The number of earlier ids that have the same name as this one. */
  occurrenceOf(id: number): number {
    return this.idsOf(this.nameOf(id)).indexOf(id);
  }
}
