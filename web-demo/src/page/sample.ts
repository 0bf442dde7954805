/** A made-up table of deliveries, which is the same every time. */

const VEHICLES = { bike: 3.6, scooter: 2.4, van: 2.9 };
const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const TOWNS = [
  [-13, 6, 0.9],
  [-12, -6, 1.2],
  [13, 6.5, 0.7],
  [15.5, 4, 0.45],
  [11, -7, 0.6],
  [0, 0, 1.1],
] as const;

export function deliveries(rows: number): File {
  let state = 1;
  const uniform = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const pick = <T>(all: readonly T[]) => all[Math.floor(uniform() * all.length)]!;

  /** In a town, on the ring road, along a valley, or anywhere. */
  function place(): [number, number] {
    const [kind, along] = [uniform(), uniform()];
    const near = (x: number, y: number, spread: number): [number, number] => [
      x + spread * normal(),
      y + spread * normal(),
    ];
    if (kind < 0.52) return near(...(pick(TOWNS) as [number, number, number]));
    if (kind < 0.78) return near(6 * Math.cos(2 * Math.PI * along), 6 * Math.sin(2 * Math.PI * along), 0.3);
    if (kind < 0.88) return near(9 + 8 * along, Math.sin(7 * along) - 1.5, 0.2);
    if (kind < 0.97) return near(-17 + 8 * along, 0.8 * Math.cos(6 * along) + 0.5, 0.2);
    return [36 * along - 18, 20 * uniform() - 10];
  }

  const lines = Array.from({ length: rows }, () => {
    const [[east, north], day, [vehicle, pace]] = [place(), pick(DAYS), pick(Object.entries(VEHICLES))];
    const [hour, parcels, rains] = [
      7 + Math.floor(15 * uniform()),
      1 + Math.floor(9 * uniform() ** 2),
      uniform() < 0.25,
    ];
    const isRushHour = [8, 9, 17, 18].includes(hour) && !day.startsWith("S");
    const delay =
      (isRushHour ? (vehicle === "van" ? 1.9 : 1.3) : 1) * (rains && vehicle !== "van" ? 1.35 : 1);
    const minutes = 6 + Math.hypot(east, north) * pace * delay + 2 * parcels + 2 * normal();
    return `${east.toFixed(4)},${north.toFixed(4)},${vehicle},${day},${hour},${parcels},${rains},${minutes.toFixed(1)}\n`;
  });
  return new File(
    ["east_km,north_km,vehicle,day,hour,parcels,rain,minutes\n", lines.join("")],
    "deliveries.csv",
  );
}
