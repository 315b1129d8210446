// Package model turns a transcript into a model's reply. Each wire format has a subpackage.
// Retries, timeouts and error classes live here, once.
//
// To use a model, call providers.New. To add a wire format, write a [Model] that makes a single attempt
// through [NewHTTPClient], keeps what it has encoded with [Encoded], and returns [ErrCutShort] for a reply
// that lacks its end. [WithRetries] does the rest.
package model

import (
	"context"
	"errors"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

// A Model answers requests. It is safe for concurrent use.
type Model interface {
	// Generate returns one whole reply, or an error. While it runs it may pass pieces of the reply to
	// stream, which is never nil. No text is passed twice: after a retry the pieces stop, so what was
	// streamed need not be a prefix of the reply.
	Generate(ctx context.Context, request *Request, stream func(Delta)) (*transcript.Reply, error)
}

// A Request is everything that a model is told.
type Request struct {
	System string
	// Messages is the history. The results of a reply's calls follow it, all of them, in the calls' order.
	// Two user messages can be adjacent, and a user message can follow results.
	Messages []*Message
	Tools    *Tools // nil for none
	// Output is a JSON Schema that the final text must match, or nil.
	Output transcript.JSON
	// Stream asks the provider for a streamed reply.
	Stream bool
	// CacheKey is the same in all requests of one conversation, so that a provider can route them to its cache. It holds no secret.
	CacheKey string
	// NoCache leaves out the key and all breakpoints, as for a request that no later one begins with: writing costs extra.
	NoCache bool
	// CallerToken is the caller's bearer token, for a model with key passthrough.
	CallerToken string
	// Agent is the path of the subagent that asks, and empty for the root. It is not sent.
	Agent string
	// Scope is the id of the call that the subagent is answering. It is not sent either.
	Scope string
	// Notify, if set, is told of each wait for a retry and each new adaptation, on the goroutine of Generate.
	Notify func(Notice)
	// Quirks is for adapters to read. The model of providers.New sets it from what the endpoint has refused.
	Quirks Quirks
	// ServerFaults counts the earlier attempts that got a 500. WithRetries sets it.
	ServerFaults int
}

// Quirks are the parts of a wire format that an endpoint refuses.
type Quirks struct {
	// NoStreamUsage and NoEncryptedReasoning say what not to ask for.
	NoStreamUsage, NoEncryptedReasoning bool
	// NoOldReasoning leaves out the signed reasoning of earlier replies.
	NoOldReasoning bool
	// AlternateRoles forbids a user's message straight after a result.
	AlternateRoles bool
}

// A Notice is news for the caller about a request that is under way.
type Notice struct {
	// Text is one sentence. It holds none of the provider's words, which can quote the key or the prompt.
	Text string
	// Wait is how long it is until the next attempt, and Attempt counts those that failed. Both are zero for an adaptation.
	Wait    time.Duration
	Attempt int
}

// A Message is one item of history: exactly one field is set. It does not change once it has been sent,
// and the same pointer comes back in later requests, so an adapter can keep its encoding in it.
type Message struct {
	User   []transcript.Part
	Reply  *transcript.Reply
	Result *transcript.Result

	memo
}

// Tools is a list of tools. Like a Message, it never changes and is reused, also by concurrent requests.
type Tools struct {
	Specs []*transcript.ToolSpec
	// Optional says that the agent can work without them, so a model that takes no tools is asked without.
	Optional bool

	memo
}

// A Delta is a piece of a reply that is being streamed.
type Delta struct {
	Text      string
	Reasoning string
}

// An Embedder turns texts into vectors.
type Embedder interface {
	// Embed returns one vector for each text. dimensions is a hint, which not every provider can follow.
	Embed(ctx context.Context, texts []string, dimensions int, callerToken string) ([][]float32, error)
}

// The classes of failure that callers act on. Errors that wrap them carry the provider's own message.
// A class is read from the provider's wording, so it says what is worth trying and proves nothing.
var (
	// ErrContextOverflow means that the request is too long for the model, or for the account's limit on one request.
	ErrContextOverflow = errors.New("the request exceeds the model's context")
	// ErrRejected means that the provider refuses the request's content, and would do so again.
	ErrRejected = errors.New("the provider rejected the request")
	// ErrUnauthorized means that the provider does not accept the credentials.
	ErrUnauthorized = errors.New("the provider refused the credentials")
	// ErrQuota means that the account has spent its credit or reached its cap.
	ErrQuota = errors.New("the account's quota is spent")
	// ErrNotFound means that the address has no such route or no such model.
	ErrNotFound = errors.New("the provider has no such model or route")
	// ErrUnreachable means that no response came from the address.
	ErrUnreachable = errors.New("the provider cannot be reached")
	// ErrNoToolSupport means that the model takes no tools, and the agent needs them.
	ErrNoToolSupport = errors.New("the model does not support tools")
	// ErrPrintedCall means that the model wrote a tool call as text, also when asked again.
	ErrPrintedCall = errors.New("the model wrote a tool call as text instead of making it, also when asked again")
	// ErrDroppedCall means that the server passed on none of what the model wrote, also when it was asked again.
	ErrDroppedCall = errors.New("the server dropped the model's reply, most likely a tool call that it could not parse, also when asked again")
)
