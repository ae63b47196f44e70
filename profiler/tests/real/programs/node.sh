# module: node
cat >script.js <<'END'
const { Worker, isMainThread, parentPort } = require('worker_threads');
const crypto = require('crypto'), fs = require('fs'), zlib = require('zlib');
function work() {
  const rows = Array.from({ length: 100000 }, (_, id) => ({ id, name: `user${id % 977}` }));
  const text = JSON.stringify(JSON.parse(JSON.stringify(rows)).filter(row => /7\d$/.test(row.name)));
  return crypto.createHash('sha256').update(zlib.gunzipSync(zlib.gzipSync(text))).digest('hex');
}
if (isMainThread) {
  try { (function down() { down(); })(); } catch (error) { console.log(error.name); }
  console.log(work());
  new Worker(__filename).on('message', async digest => {
    console.log(digest, (await fs.promises.readFile(__filename)).length);
  });
} else {
  parentPort.postMessage(work());
}
END
$RUN node script.js
