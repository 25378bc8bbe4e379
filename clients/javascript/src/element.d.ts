/** `<banzuke-board>`: a live ranking, chosen by its attributes. Importing this module defines it. */
export class BanzukeBoard extends HTMLElement {}

declare global {
  interface HTMLElementTagNameMap {
    "banzuke-board": BanzukeBoard;
  }
}
