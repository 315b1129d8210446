// What the API sends. The Go types of like names say what each field means. Durations are in nanoseconds.

export type Ref = { agent: string; id: string; user?: string };
export type TurnState = "working" | "waiting" | "completed" | "failed" | "canceled";
export type Usage = { input?: number; output?: number; reasoning?: number; cached_input?: number; cache_write?: number };

export type Agent = { id: string; revision: string; description: string; model: string; subagents: string[]; problem: string; doubted: boolean; trouble: string };
export type Finding = { file?: string; line?: number; severity: "warning" | "error"; message: string };
export type Workspace = { agents: Agent[]; root: string; findings: Finding[]; checking: boolean; tests: string };

export type Info = Ref & { revision: string; forked_from?: string; updated: string; turns: number; state?: TurnState; title?: string; cut?: boolean };
export type SessionList = { sessions: Info[]; more: boolean; problems: string[] };

export type Row = {
  key: string;
  kind: "model" | "tool" | "agent";
  depth: number;
  name: string;
  preview: string;
  note: string;
  relayed: boolean;
  state: string;
  start: number;
  elapsed: number;
  usage: Usage;
  entry: number;
  call: string;
  scope: string;
};
export type Question = { question: string; choices?: string[]; multiple?: boolean };
export type Ask = { id: string; agent: string; tool: string; arguments: string; questions: Question[] };
export type Decision = { id: string; approved?: boolean; reason?: string; answers?: string[][] };
export type TurnView = {
  task: string;
  state: TurnState;
  started: string;
  request: string;
  message: string;
  seen: number;
  rows: Row[];
  texts: string[];
  unfinished: boolean;
  speaker: string;
  output: string;
  asks: Ask[];
  error: string;
  warnings: string[];
  failures: string[];
  remarks: string[];
  retry: string;
  retry_in: number;
  elapsed: number;
  usage: Usage;
};
export type PlacedTurn = { number: number; revision: string; view: TurnView };
export type TurnPage = { session: Info; turns: PlacedTurn[] };

export type Message = {
  role: "user" | "assistant" | "tool";
  name?: string;
  status?: string;
  reasoning?: string;
  text?: string;
  calls?: { id: string; name: string; arguments: string }[];
  finish?: string;
};
export type StepView = {
  agent: string;
  model: string;
  settings?: string;
  system: string;
  messages: Message[];
  tools: { name: string; description: string; schema: string }[];
  output_schema?: string;
  reply?: Message;
};
export type CallView = { arguments: string; result: string; structured: string };
export type Change = { title: string; lines: { sign: "+" | "-" | " " | "@"; spans: string[] }[] };
export type Comparison = { inputs: Change[]; path: string; answer: string; calls: Change[] };
export type Saved = { files: string[]; remarks?: string[] };
