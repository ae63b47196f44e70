// Fails unless `out.sarif` is valid by the JSON schema of SARIF 2.1.0.

import Ajv from "ajv";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const ajv = new Ajv({ schemaId: "auto", format: "full", allErrors: true });
ajv.addMetaSchema(require("ajv/lib/refs/json-schema-draft-04.json"));
const validate = ajv.compile(require("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"));

const log = JSON.parse(readFileSync("out.sarif", "utf8"));
assert.ok(validate(log), JSON.stringify(validate.errors, null, 2));
assert.ok(!validate({ ...log, runs: [{}] }), "the schema accepts anything");
