import { signal } from "@preact/signals";

export interface Notice {
  text: string;
  severity: "info" | "error";
}

/** The outcome of the user's last action, such as a failed export or a copied name. */
export class Notices {
  readonly current = signal<Notice | null>(null);

  inform(text: string): void {
    this.current.value = { text, severity: "info" };
  }

  complain(text: string): void {
    this.current.value = { text, severity: "error" };
  }

  /** Dismisses an error, which is out of date once the user has gone on to something else. */
  dropError(): void {
    if (this.current.peek()?.severity === "error") this.dismiss();
  }

  dismiss(): void {
    this.current.value = null;
  }
}
