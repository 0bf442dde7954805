/** Starts the page: its tabs, its choice of device, and the three views. */

import { ClusterView } from "./cluster.js";
import { listenForDevices } from "./device.js";
import { find } from "./dom.js";
import { GroupView } from "./group.js";
import { Source } from "./source.js";
import { TrainView } from "./train.js";

const tabs = [...document.querySelectorAll<HTMLElement>("[role=tab]")];

function select(chosen: HTMLElement | undefined): void {
  if (!chosen) return;
  for (const tab of tabs) {
    tab.ariaSelected = String(tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    find(`#${tab.getAttribute("aria-controls")}`, HTMLElement).hidden = tab !== chosen;
  }
  chosen.focus();
}

tabs.forEach((tab, place) => {
  const moves: Record<string, number> = {
    ArrowLeft: place - 1,
    ArrowRight: (place + 1) % tabs.length,
    Home: 0,
    End: -1,
  };
  tab.onclick = () => select(tab);
  tab.onkeydown = (event) => {
    const to = moves[event.key];
    if (to === undefined) return;
    event.preventDefault();
    select(tabs.at(to));
  };
});

listenForDevices();
const source = new Source();
for (const View of [TrainView, ClusterView, GroupView]) new View(source);
