package revision

import (
	"encoding/json"
	"errors"
	"iter"
	"slices"
)

// An Agent is kagent's compiled agent object. Keys marked "ours" extend kagent's format, which ignores them.
type Agent struct {
	Name          string         `json:"name,omitzero"` // a subagent's binding name, which is its tool's name
	Model         *Model         `json:"model"`
	Description   string         `json:"description"`
	Instruction   string         `json:"instruction"`
	Stream        bool           `json:"stream,omitzero"`
	HTTPTools     []MCPServer    `json:"http_tools,omitzero"`
	SSETools      []MCPServer    `json:"sse_tools,omitzero"`
	StdioTools    []StdioServer  `json:"stdio_tools,omitzero"`
	SubAgents     []*Agent       `json:"sub_agents,omitzero"`
	RemoteAgents  []RemoteAgent  `json:"remote_agents,omitzero"`
	Plugins       *Plugins       `json:"agent_plugins,omitzero"`
	SkillsDir     string         `json:"skills_directory,omitzero"`
	Memory        *Memory        `json:"memory,omitzero"`
	ContextConfig *ContextConfig `json:"context_config,omitzero"`
	Output        *Output        `json:"output,omitzero"`
	ShareTools    bool           `json:"share_tools,omitzero"`
	SessionDBURL  string         `json:"session_db_url,omitzero"`

	Mode         Mode         `json:"mode,omitzero"`             // of a subagent
	Isolated     bool         `json:"isolate_sessions,omitzero"` // ours: a subagent forgets earlier calls
	Relay        *bool        `json:"relay,omitzero"`            // ours: a subagent that is called alone answers for the agent; nil leaves it to the runtime
	BuiltinTools BuiltinTools `json:"builtin_tools,omitzero"`    // ours here; kagent's later format has it in "runtime"

	ApprovalRules ApprovalRules `json:"approval_rules,omitzero"` // ours
}

// All yields the agent and then its subagents at every depth.
func (a *Agent) All() iter.Seq[*Agent] {
	return func(yield func(*Agent) bool) { a.visit(yield) }
}

func (a *Agent) visit(yield func(*Agent) bool) bool {
	if a == nil { // a null among the subagents, before validation refuses it
		return true
	}
	return yield(a) && !slices.ContainsFunc(a.SubAgents, func(child *Agent) bool { return !child.visit(yield) })
}

// Models yields the agent's own models, each with its key in the config.
func (a *Agent) Models() iter.Seq2[string, *Model] {
	return func(yield func(string, *Model) bool) {
		if a.Model != nil && !yield("model", a.Model) {
			return
		}
		if a.Memory != nil && a.Memory.Embedding != nil && !yield("memory.embedding", a.Memory.Embedding) {
			return
		}
		if c := a.ContextConfig; c != nil && c.Compaction != nil && c.Compaction.SummarizerModel != nil {
			yield("context_config.compaction.summarizer_model", c.Compaction.SummarizerModel)
		}
	}
}

// BuiltinTools switches built-in tools on and off.
type BuiltinTools struct {
	Workspace         bool   `json:"workspace,omitzero"` // ours: all file tools and the shell, with or without skills
	DisableBash       bool   `json:"disable_bash,omitzero"`
	Offline           bool   `json:"offline,omitzero"` // ours: the shell has no network
	DisableFileSearch bool   `json:"disable_file_search,omitzero"`
	DisableAskUser    bool   `json:"disable_ask_user,omitzero"`
	BashVenvPath      string `json:"bash_venv_path,omitzero"`
}

// TLS says which servers to trust. The zero value trusts the system's roots.
type TLS struct {
	InsecureSkipVerify bool   `json:"tls_insecure_skip_verify,omitzero"`
	CACertPath         string `json:"tls_ca_cert_path,omitzero"`
	DisableSystemCAs   bool   `json:"tls_disable_system_cas,omitzero"`
	CACertPEM          string `json:"tls_ca_cert,omitzero"` // ours
}

// An MCPServer is an MCP server that is reached over Streamable HTTP or SSE.
type MCPServer struct {
	Name           string    `json:"name,omitzero"` // ours: for messages
	Params         MCPParams `json:"params"`
	Tools          []string  `json:"tools,omitzero"` // empty allows all
	Approval       Approval  `json:"require_approval,omitzero"`
	AllowedHeaders []string  `json:"allowed_headers,omitzero"`
	// TokenPassthrough signs in with the caller's bearer token, and with nothing else.
	TokenPassthrough bool `json:"token_passthrough,omitzero"`
}

// MCPParams says how to connect to an MCPServer. Timeouts are seconds, and zero means unset.
type MCPParams struct {
	URL              string            `json:"url"`
	Headers          map[string]string `json:"headers,omitzero"`
	Timeout          float64           `json:"timeout,omitzero"`
	SSEReadTimeout   float64           `json:"sse_read_timeout,omitzero"`
	TerminateOnClose *bool             `json:"terminate_on_close,omitzero"`
	TLS
}

// A StdioServer is an MCP server that runs as a child process.
type StdioServer struct {
	Name     string            `json:"name,omitzero"` // ours: for messages
	Command  string            `json:"command"`
	Args     []string          `json:"args,omitzero"`
	Env      map[string]string `json:"env,omitzero"`
	Dir      string            `json:"dir,omitzero"`
	Tools    []string          `json:"tools,omitzero"`            // ours
	Approval Approval          `json:"require_approval,omitzero"` // ours
	Timeout  float64           `json:"timeout,omitzero"`          // ours: seconds for a request; zero means unset
}

// Approval says which of a server's tools need a person's approval. In JSON it is a bool or a list of names.
type Approval struct {
	All   bool
	Tools []string
}

// MarshalJSON writes true or the list of names.
func (a Approval) MarshalJSON() ([]byte, error) {
	if a.All || len(a.Tools) == 0 {
		return json.Marshal(a.All)
	}
	return json.Marshal(a.Tools)
}

// UnmarshalJSON reads a bool or a list of names.
func (a *Approval) UnmarshalJSON(data []byte) error {
	*a = Approval{}
	var target any = &a.All
	if data[0] == '[' {
		target = &a.Tools
	}
	if json.Unmarshal(data, target) != nil {
		return errors.New("expected true, false or a list of names")
	}
	return nil
}

// A RemoteAgent is an agent that is called over A2A.
type RemoteAgent struct {
	Name            string            `json:"name"`
	URL             string            `json:"url"`
	Headers         map[string]string `json:"headers,omitzero"`
	Description     string            `json:"description,omitzero"`
	IsolateSessions bool              `json:"isolate_sessions,omitzero"`
	Timeout         float64           `json:"timeout,omitzero"` // seconds for a call; zero means unset
}

// Plugins lists an agent's skills and plugins.
type Plugins struct {
	Skills  []Skill  `json:"skills,omitzero"`
	Plugins []Plugin `json:"plugins,omitzero"`
}

// A Skill is a folder that holds a SKILL.md.
type Skill struct {
	Name   string `json:"name"`
	Source Source `json:"source"`
}

// A Plugin is a package of skills and MCP servers. Only the listed skills are enabled.
type Plugin struct {
	Source Source   `json:"source"`
	Skills []string `json:"skills,omitzero"`
}

// A Source says where a package comes from. Path is a folder inside it.
type Source struct {
	OCI       string     `json:"oci,omitzero"`
	Git       *GitSource `json:"git,omitzero"`
	S3        *S3Source  `json:"s3,omitzero"`
	Directory string     `json:"directory,omitzero"`
	Path      string     `json:"path,omitzero"`
	Login     *Login     `json:"login,omitzero"` // ours: kagent mounts these Secrets in an init container
}

// A Login holds the credentials for a Source. Where it has none that fit, the machine's own are used.
type Login struct {
	// Token is the password of the user x-access-token, for git over HTTP.
	Token string `json:"token,omitzero"`
	// SSHKey is a private key without a passphrase, for git over SSH.
	SSHKey string `json:"ssh_key,omitzero"`
	// DockerConfigs holds the contents of Docker's config.json files. The last that names the registry counts.
	DockerConfigs []string `json:"docker_configs,omitzero"`
}

// A GitSource is a commit of a repository.
type GitSource struct {
	URL    string `json:"url"`
	Commit string `json:"commit,omitzero"`
	Ref    string `json:"ref,omitzero"` // ours: v1alpha2 names a branch or tag
}

// An S3Source is one version of an archive in a bucket.
type S3Source struct {
	Endpoint  string `json:"endpoint,omitzero"`
	Bucket    string `json:"bucket"`
	Key       string `json:"key"`
	VersionID string `json:"versionId,omitzero"`
	Region    string `json:"region,omitzero"`
}

// Memory turns on long-term memory.
type Memory struct {
	TTLDays int `json:"ttl_days,omitzero"`
	// Embedding is the embedding model. kagent's JSON calls its Type "provider".
	Embedding *Model `json:"embedding,omitzero"`
}

// ContextConfig says how history is kept within the model's context.
type ContextConfig struct {
	Compaction *Compaction `json:"compaction,omitzero"`
}

// Compaction says when and how history is summarised. Zero values are off.
type Compaction struct {
	Interval           int    `json:"compaction_interval,omitzero"`
	OverlapSize        int    `json:"overlap_size,omitzero"`
	TokenThreshold     int    `json:"token_threshold,omitzero"`
	EventRetentionSize int    `json:"event_retention_size,omitzero"`
	SummarizerModel    *Model `json:"summarizer_model,omitzero"`
	PromptTemplate     string `json:"prompt_template,omitzero"`
}

// Output is the schema that the root agent's answer must match.
type Output struct {
	JSONSchema json.RawMessage `json:"json_schema"`
	SHA256     string          `json:"sha256,omitzero"`
}
