//! What each workload's interpreter is asked to do with the log.

pub const JQ: &str = r#"
reduce (inputs | select(.level != "debug")) as $e ({};
  ($e.path | split("/") | .[1]) as $top
  | .["\($e.method) \($top)"] |= {
      n: (.n + 1),
      ms: (.ms + $e.ms),
      words: (.words + ($e.msg | split(" ") | length)),
      tags: ($e.tags | sort | join(","))
    })
"#;

pub const LUA: &str = r#"
local totals = {}
for line in io.lines(arg[1]) do
  local fields = {}
  for word in line:gmatch("%S+") do fields[#fields + 1] = word end
  local event = { method = fields[3], top = fields[4]:match("^/(%a+)"), ms = tonumber(fields[6]) }
  local key = string.format("%s %s", event.method, event.top)
  local old = totals[key] or { 0, 0 }
  totals[key] = { old[1] + event.ms, old[2] + #table.concat(fields, ",", 8):upper() }
end
local keys = {}
for key in pairs(totals) do keys[#keys + 1] = key end
table.sort(keys)
for _, key in ipairs(keys) do print(key, table.unpack(totals[key])) end
"#;

pub const SQLITE: &str = r"
CREATE INDEX event_user ON event(user);
SELECT upper(method) || ' ' || status, count(*), sum(ms), max(printf('%s:%05d', user, ms))
  FROM event GROUP BY 1 ORDER BY 1;
SELECT user, length(group_concat(replace(msg, ' ', '_'))) FROM event GROUP BY 1 ORDER BY 1;
SELECT tag.value, count(*) FROM event, json_each(event.tags) AS tag GROUP BY 1 ORDER BY 1;
";

pub const GAWK: &str = r#"
$2 != "debug" {
  split($4, parts, "/")
  key = sprintf("%s %s", $3, toupper(parts[2]))
  ms[key] += $6
  for (i = 8; i <= NF; i++) stems[substr($i, 1, 4)]++
  user = $7
  vowels[key] += gsub(/[aeiou]/, "", user)
}
END {
  PROCINFO["sorted_in"] = "@ind_str_asc"
  for (key in ms) print key, ms[key], vowels[key]
  print length(stems)
}
"#;

pub const PYTHON: &str = r#"
import collections, json, sys
totals = collections.Counter()
with open(sys.argv[1]) as log:
    for line in log:
        event = json.loads(line)
        key = f"{event['method']} {event['path'].split('/')[1]}"
        title = " ".join(sorted(word.capitalize() for word in event["msg"].split()))
        totals[key] += event["ms"] + len(title)
print(json.dumps(totals, sort_keys=True))
"#;

pub const CMAKE: &str = r#"
cmake_minimum_required(VERSION 3.18)
function(route_key out method path)
  string(REGEX MATCH "^/[a-z]+" top "${path}")
  string(MAKE_C_IDENTIFIER "${method}${top}" key)
  set(${out} "${key}" PARENT_SCOPE)
endfunction()
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/log.txt" lines)
foreach(line IN LISTS lines)
  string(REPLACE " " ";" fields "${line}")
  list(GET fields 2 method)
  list(GET fields 3 path)
  list(GET fields 5 ms)
  route_key(key "${method}" "${path}")
  if(NOT DEFINED total_${key})
    set(total_${key} 0)
    list(APPEND keys "${key}")
  endif()
  math(EXPR total_${key} "${total_${key}} + ${ms}")
endforeach()
list(SORT keys)
foreach(key IN LISTS keys)
  message(STATUS "${key} ${total_${key}}")
endforeach()
"#;

pub const GUILE: &str = r#"
(use-modules (ice-9 rdelim))
(define totals (make-hash-table))
(define (record! line)
  (let* ((fields (string-split line #\space))
         (top (cadr (string-split (list-ref fields 3) #\/)))
         (key (string-append (list-ref fields 2) " " top))
         (title (string-join (sort (map string-upcase (list-tail fields 7)) string<?))))
    (hash-set! totals key (+ (hash-ref totals key 0)
                             (string->number (list-ref fields 5))
                             (string-length title)))))
(call-with-input-file (cadr (command-line))
  (lambda (port)
    (do ((line (read-line port) (read-line port))) ((eof-object? line))
      (record! line))))
(for-each (lambda (entry) (display entry) (newline))
          (sort (hash-map->list cons totals) (lambda (a b) (string<? (car a) (car b)))))
"#;
