// The dialog that saves a session as a test.

import * as api from "./api.js";
import { byId, fill, h } from "./dom.js";
import { explain } from "./notice.js";
import { refOf } from "./route.js";

/** @import { Info } from "./types.js" */

const [dialog, name] = [byId("save-dialog", HTMLDialogElement), byId("test-name", HTMLInputElement)];
const [status, replace] = [byId("save-status"), byId("replace")];
byId("close-save").onclick = () => dialog.close();

/** @param {string} remark */
const noted = (remark) => h("span", "warning", h("br"), h("br"), h("strong", {}, "Note: "), remark);

/** @param {string} text @param {{failed?: boolean, exists?: boolean, remarks?: string[]}} [outcome] */
function say(text, { failed, exists, remarks = [] } = {}) {
  fill(status, text, ...remarks.map(noted));
  status.className = failed ? "failure" : "hint";
  replace.hidden = !exists;
}

/** @param {Info} session @param {string} folder */
export function openSave(session, folder) {
  /** @param {boolean} replacing */
  async function save(replacing) {
    try {
      const { files, remarks } = await api.save(refOf(session), name.value, replacing);
      say(`Saved ${files.join(" and ")}. "bridle test" runs it.`, { remarks });
      byId("close-save").focus();
    } catch (error) {
      say(explain(error), { failed: true, exists: error instanceof api.Refusal && error.status === 409 });
    }
  }
  byId("save-form").onsubmit = (event) => {
    event.preventDefault();
    save(false);
  };
  replace.onclick = () => save(true);
  name.oninput = () => say(`It goes into ${folder}.`);
  name.value = session.title?.toLowerCase().match(/[a-z0-9]+/g)?.slice(0, 6).join("-").slice(0, 60) ?? "test";
  say(`It goes into ${folder}.`);
  dialog.showModal();
  name.select();
}
