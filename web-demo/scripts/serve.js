// Serves dist/ to this computer alone, on the port in PORT or else 8080.

import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";

import sirv from "sirv";

/** @param {number} port 0 for any that is free */
export async function serve(port) {
  const server = createServer(sirv(join(import.meta.dirname, "../dist"), { dev: true }));
  await once(server.listen(port, "127.0.0.1"), "listening");
  return { server, url: `http://localhost:${server.address().port}/` };
}

if (process.argv[1] === import.meta.filename) {
  try {
    console.log(`Open ${(await serve(Number(process.env.PORT ?? 8080))).url}`);
  } catch (error) {
    console.error(`error: ${error.message}\n  help: name another port in the variable PORT`);
    process.exitCode = 1;
  }
}
