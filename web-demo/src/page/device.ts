/** The choice of device, and its check. */

import { type DeviceChoice, check, probe } from "../tilewise.js";
import { find } from "./dom.js";
import { Status } from "./status.js";

export function deviceChoice(): DeviceChoice {
  const device = find("#device", HTMLSelectElement).value as DeviceChoice["device"];
  const mebibytes = Number(find("#memory", HTMLSelectElement).value);
  return { device, memory: mebibytes ? mebibytes * 2 ** 20 : undefined };
}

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

export function listenForDevices(): void {
  const root = find("#machine", HTMLElement);
  const [status, outcome] = [new Status(root), find("details", HTMLDetailsElement, root)];
  find("#check", HTMLButtonElement).onclick = () =>
    status.run(async (options) => {
      outcome.hidden = true;
      const { holds, report } = await check({ ...options, device: deviceChoice().device });
      find("summary", HTMLElement, outcome).textContent = holds
        ? "The device gave every known answer."
        : "The device failed the check. Run on the CPU instead.";
      find("pre", HTMLElement, outcome).textContent = report;
      [outcome.hidden, outcome.open] = [false, !holds];
    });
  find("#device", HTMLSelectElement).onchange = () => {
    status.clear();
    outcome.hidden = true;
    void describeDevice();
  };
  void describeDevice();
}
