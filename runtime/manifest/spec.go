package manifest

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/yamlfile"
)

// The types here and in the other spec files mirror kagent's CRDs. An "expected" field is one that a cluster
// requires and Bridle does not. A field "restricts" if without it an agent could do more, or its data would go elsewhere.

// unread is a field that is known, and whose content does not matter or is read in place.
type unread = yamlfile.Value

type envelope struct {
	APIVersion string     `yaml:"apiVersion"`
	Kind       string     `yaml:"kind"`
	Metadata   objectMeta `yaml:"metadata"`
	Spec       any        `yaml:"spec"`
	Status     unread     `yaml:"status"`
}

type objectMeta struct {
	Name                       unread `yaml:"name"`
	Namespace                  unread `yaml:"namespace" restricts:""`
	Labels                     unread `yaml:"labels"`
	Annotations                unread `yaml:"annotations"`
	GenerateName               unread `yaml:"generateName"`
	UID                        unread `yaml:"uid"`
	ResourceVersion            unread `yaml:"resourceVersion"`
	Generation                 unread `yaml:"generation"`
	CreationTimestamp          unread `yaml:"creationTimestamp"`
	DeletionTimestamp          unread `yaml:"deletionTimestamp"`
	DeletionGracePeriodSeconds unread `yaml:"deletionGracePeriodSeconds"`
	Finalizers                 unread `yaml:"finalizers"`
	OwnerReferences            unread `yaml:"ownerReferences"`
	ManagedFields              unread `yaml:"managedFields"`
	SelfLink                   unread `yaml:"selfLink"`
}

type nameRef struct {
	yamlfile.Value
	Name string `yaml:"name,required"`
}

// An objectRef may name a resource of another namespace.
type objectRef struct {
	nameRef
	Namespace string `yaml:"namespace" restricts:""`
}

type keyRef struct {
	nameRef
	Key      string `yaml:"key,required"`
	Optional bool   `yaml:"optional"`
}

type typedRef struct {
	objectRef
	Kind     string `yaml:"kind"`
	APIGroup string `yaml:"apiGroup"`
}

// key also takes namespace/name for a name, as early 0.x manifests have it.
func (r *objectRef) key(kind, namespace string) key {
	if inName, name, ok := strings.Cut(r.Name, "/"); ok {
		return key{kind, inName, name}
	}
	return key{kind, cmp.Or(r.Namespace, namespace), r.Name}
}

// plainRef is the reference that v1alpha2 writes as a bare name.
func plainRef(at yamlfile.Value, name string) *objectRef {
	return &objectRef{nameRef: nameRef{Value: at, Name: name}}
}

type valueSource struct {
	keyRef
	Type string `yaml:"type,required" enum:"ConfigMap|Secret"`
}

type header struct {
	nameRef
	Literal string       `yaml:"value"`
	From    *valueSource `yaml:"valueFrom"`
}

type promptTemplate struct {
	DataSources []struct {
		typedRef
		Alias string `yaml:"alias"`
	} `yaml:"dataSources" max:"20"`
}

type allowedNamespaces struct {
	From     string `yaml:"from" enum:"Same|All|Selector"`
	Selector *struct {
		MatchLabels      map[string]string `yaml:"matchLabels" restricts:"label"`
		MatchExpressions []struct {
			Key      string   `yaml:"key,required"`
			Operator string   `yaml:"operator,required" enum:"In|NotIn|Exists|DoesNotExist"`
			Values   []string `yaml:"values" restricts:""`
		} `yaml:"matchExpressions" restricts:"expr"`
	} `yaml:"selector" restricts:""`
}

type tlsConfig struct {
	yamlfile.Value
	DisableVerify    bool   `yaml:"disableVerify"`
	CACertSecretRef  string `yaml:"caCertSecretRef" restricts:""`
	CACertSecretKey  string `yaml:"caCertSecretKey"`
	DisableSystemCAs bool   `yaml:"disableSystemCAs" restricts:""`
}

type remoteServer struct {
	yamlfile.Value
	callerAuth
	Description       string             `yaml:"description,expected"`
	URL               string             `yaml:"url,required"`
	Protocol          string             `yaml:"protocol" enum:"STREAMABLE_HTTP|SSE"`
	Timeout           time.Duration      `yaml:"timeout" restricts:""`
	SSEReadTimeout    time.Duration      `yaml:"sseReadTimeout"`
	TerminateOnClose  *bool              `yaml:"terminateOnClose"`
	HeadersFrom       []header           `yaml:"headersFrom" max:"64"`
	AllowedNamespaces *allowedNamespaces `yaml:"allowedNamespaces" restricts:""`
	TLS               *tlsConfig         `yaml:"tls" restricts:""`
}

type mcpServer struct {
	yamlfile.Value
	TransportType  string        `yaml:"transportType" enum:"stdio|http"`
	Timeout        time.Duration `yaml:"timeout" restricts:""`
	StdioTransport unread        `yaml:"stdioTransport"`
	HTTPTransport  unread        `yaml:"httpTransport"`
	Deployment     struct {
		podSettings
		Image          string            `yaml:"image"`
		Port           int               `yaml:"port"`
		Cmd            string            `yaml:"cmd"`
		Args           []string          `yaml:"args"`
		Env            map[string]string `yaml:"env"`
		SecretRefs     []nameRef         `yaml:"secretRefs"`
		ConfigMapRefs  []nameRef         `yaml:"configMapRefs"`
		InitContainer  unread            `yaml:"initContainer"`
		ServiceAccount unread            `yaml:"serviceAccount"`
		Sidecars       unread            `yaml:"sidecars"`
	} `yaml:"deployment"`
}

type podSettings struct {
	Replicas           unread `yaml:"replicas"`
	Resources          unread `yaml:"resources"`
	Labels             unread `yaml:"labels"`
	Annotations        unread `yaml:"annotations"`
	Volumes            unread `yaml:"volumes"`
	VolumeMounts       unread `yaml:"volumeMounts"`
	ImagePullPolicy    unread `yaml:"imagePullPolicy"`
	ImagePullSecrets   unread `yaml:"imagePullSecrets"`
	Tolerations        unread `yaml:"tolerations"`
	Affinity           unread `yaml:"affinity"`
	NodeSelector       unread `yaml:"nodeSelector"`
	SecurityContext    unread `yaml:"securityContext"`
	PodSecurityContext unread `yaml:"podSecurityContext"`
	ServiceAccountName unread `yaml:"serviceAccountName"`
}

type modelConfig struct {
	yamlfile.Value
	callerAuth
	Model             string             `yaml:"model,required"`
	Provider          string             `yaml:"provider" enum:"OpenAI|Anthropic|AzureOpenAI|Ollama|Gemini|GeminiVertexAI|AnthropicVertexAI|Bedrock|SAPAICore|Foundry|Mistral" restricts:""`
	APIKeySecret      string             `yaml:"apiKeySecret"`
	APIKeySecretKey   string             `yaml:"apiKeySecretKey"`
	APIKeyPassthrough bool               `yaml:"apiKeyPassthrough" restricts:"passthrough"`
	Stream            *bool              `yaml:"stream"`
	DefaultHeaders    map[string]string  `yaml:"defaultHeaders"`
	TLS               *tlsConfig         `yaml:"tls" restricts:""`
	AllowedNamespaces *allowedNamespaces `yaml:"allowedNamespaces" restricts:""`

	OpenAI *struct {
		sampling
		BaseURL             string   `yaml:"baseUrl" restricts:"url|base|endpoint|host"`
		Organization        string   `yaml:"organization"`
		FrequencyPenalty    *float64 `yaml:"frequencyPenalty"`
		PresencePenalty     *float64 `yaml:"presencePenalty"`
		MaxCompletionTokens int      `yaml:"maxCompletionTokens" min:"1" restricts:""`
		Seed                *int64   `yaml:"seed"`
		N                   int      `yaml:"n"`
		Timeout             int      `yaml:"timeout" restricts:""`
		ReasoningEffort     string   `yaml:"reasoningEffort" enum:"none|minimal|low|medium|high|xhigh"`
		APIFormat           string   `yaml:"apiFormat" enum:"chatCompletions|responses"`
		TokenExchange       *struct {
			yamlfile.Value
			Type string `yaml:"type,required" enum:"GDCHServiceAccount"`
			GDCH *struct {
				Audience string `yaml:"audience,required"`
			} `yaml:"gdchServiceAccount,required"`
		} `yaml:"tokenExchange"`
	} `yaml:"openAI"`
	Anthropic *struct {
		sampling
		caching
		BaseURL string `yaml:"baseUrl" restricts:"url|base|endpoint|host"`
		TopK    *int   `yaml:"topK"`
		Timeout int    `yaml:"timeout" restricts:""`
	} `yaml:"anthropic"`
	Mistral *struct {
		sampling
		BaseURL string `yaml:"baseUrl" restricts:"url|base|endpoint|host"`
		Timeout int    `yaml:"timeout" restricts:""`
	} `yaml:"mistral"`
	AzureOpenAI *struct {
		sampling
		Endpoint   string `yaml:"azureEndpoint,required"`
		APIVersion string `yaml:"apiVersion,required"`
		Deployment string `yaml:"azureDeployment"`
		ADToken    string `yaml:"azureAdToken"`
		APIFormat  string `yaml:"apiFormat" enum:"chatCompletions|responses"`
	} `yaml:"azureOpenAI"`
	Ollama *struct {
		Host    string            `yaml:"host" restricts:"url|base|endpoint|host"`
		Options map[string]string `yaml:"options"`
	} `yaml:"ollama"`
	Gemini *struct {
		BaseURL         string `yaml:"baseUrl" restricts:"url|base|endpoint|host"`
		MaxOutputTokens int    `yaml:"maxOutputTokens" min:"1" restricts:""`
	} `yaml:"gemini"`
	GeminiVertex *struct {
		vertex
		MaxOutputTokens  int    `yaml:"maxOutputTokens" min:"1" restricts:""`
		CandidateCount   unread `yaml:"candidateCount"`
		ResponseMimeType unread `yaml:"responseMimeType"`
	} `yaml:"geminiVertexAI"`
	AnthropicVertex *struct {
		vertex
		MaxTokens int `yaml:"maxTokens" restricts:""`
	} `yaml:"anthropicVertexAI"`
	Bedrock *struct {
		caching
		Region           string          `yaml:"region,required"`
		AdditionalFields json.RawMessage `yaml:"additionalModelRequestFields"`
		ReadTimeout      int             `yaml:"readTimeout"`
		ConnectTimeout   int             `yaml:"connectTimeout"`
		Guardrail        *struct {
			Identifier string `yaml:"identifier,required"`
			Version    string `yaml:"version,required"`
			Trace      string `yaml:"trace"`
		} `yaml:"guardrail" restricts:""`
	} `yaml:"bedrock"`
	Foundry *struct {
		Endpoint     string  `yaml:"endpoint"`
		EndpointFrom *keyRef `yaml:"endpointFrom"`
		Deployment   string  `yaml:"deployment,required"`
		APIVersion   string  `yaml:"apiVersion"`
		APIFormat    string  `yaml:"apiFormat" enum:"OpenAI|Anthropic"`
	} `yaml:"foundry"`
	SAPAICore *struct {
		BaseURL       string `yaml:"baseUrl,required" restricts:"url|base|endpoint|host"`
		ResourceGroup string `yaml:"resourceGroup"`
		AuthURL       string `yaml:"authUrl"`
	} `yaml:"sapAICore"`
}

type sampling struct {
	Temperature *float64 `yaml:"temperature"`
	TopP        *float64 `yaml:"topP"`
	MaxTokens   int      `yaml:"maxTokens" min:"1" restricts:""`
}

type caching struct {
	PromptCaching *bool  `yaml:"promptCaching"`
	CacheTTL      string `yaml:"cacheTTL" enum:"5m|1h"`
}

// vertex has tuning fields that kagent accepts and does not compile.
type vertex struct {
	ProjectID     string `yaml:"projectID,required"`
	Location      string `yaml:"location,required"`
	Temperature   unread `yaml:"temperature"`
	TopP          unread `yaml:"topP"`
	TopK          unread `yaml:"topK"`
	StopSequences unread `yaml:"stopSequences"`
}

type compaction struct {
	yamlfile.Value
	Interval           *int `yaml:"compactionInterval" min:"1"`
	OverlapSize        *int `yaml:"overlapSize" min:"0"`
	TokenThreshold     int  `yaml:"tokenThreshold" min:"1"`
	EventRetentionSize int  `yaml:"eventRetentionSize" min:"0"`
	Summarizer         struct {
		yamlfile.Value
		ModelConfig    string     `yaml:"modelConfig" restricts:""`    // v1alpha2
		ModelConfigRef *objectRef `yaml:"modelConfigRef" restricts:""` // v1alpha3
		PromptTemplate string     `yaml:"promptTemplate"`
	} `yaml:"summarizer"`
}
