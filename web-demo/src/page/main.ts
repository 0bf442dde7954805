/** Starts the page: its tabs, its choice of device, and the three views. */

import { probe } from "../tilewise.js";
import { ClusterView } from "./cluster.js";
import { find } from "./dom.js";
import { GroupView } from "./group.js";
import { listenForFiles } from "./source.js";
import { TrainView } from "./train.js";
import { deviceChoice } from "./view.js";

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

async function describeDevice(): Promise<void> {
  const { device } = deviceChoice();
  const text = await probe({ device }).then(
    ({ device: name, isWebGpu, problems }) =>
      isWebGpu || device === "cpu"
        ? `Jobs run on ${name}${problems.map((it) => `; ${it}`).join("")}.`
        : `${problems[0] ?? "This browser offers no GPU through WebGPU"}, so jobs run on the ${name}.`,
    (error: Error) => `error: ${error.message}`,
  );
  if (device === deviceChoice().device) find("#adapter", HTMLElement).textContent = text;
}

find("#device", HTMLSelectElement).onchange = describeDevice;
void describeDevice();

const views = [new TrainView(), new ClusterView(), new GroupView()];
listenForFiles((data) => views.forEach((view) => view.take(data)));
