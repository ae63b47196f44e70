// The parts of a simulation that the page reads. `reports/src/simulate/result.rs` says what each means.

type Way = "as-is" | "stack" | "clusters" | "both";

interface Simulation {
  trace: { program: string; whole: boolean; objects: number; bytes: number; peak_live: number };
  optimistic: boolean;
  heap: number;
  ways: Layout[];
  runs: Run[];
}

interface Layout extends Record<"heap" | "stack" | "clusters", Region> {
  way: Way;
  stranded: number;
  evacuated: number;
  crossings: number;
  live: number[];
  outside: number[];
}

interface Region {
  bytes_percent: number;
  peak: number;
}

interface Run {
  collector: string;
  way: Way;
  cost: Cost | null;
  smallest_heap: number | null;
  reduction: Record<
    "collections" | "total_pause" | "longest_pause" | "smallest_heap",
    number | null
  > | null;
  used: [least: number, most: number][];
  sweep: { heap: number; cost: Cost | null }[];
}

interface Cost {
  collections: number;
  traced: number;
  copied: number;
  longest_pause: number;
  total_pause: number;
  peak_footprint: number;
}
