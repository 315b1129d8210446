package runtime

import (
	"github.com/bridle/bridle/runtime/transcript"
)

// relayStep looks at the latest reply to the run's request. It reports whether the agent is to answer with what
// that reply's only call returns, and gives the result once there is one. It reads the log, so any process agrees.
func (a *agentRun) relayStep() (relays bool, result *transcript.Result, err error) {
	// A subagent's text need not fit the root's output schema.
	if !a.agent.relays || a.structured() {
		return false, nil, nil
	}
	err = a.log.Read(func(log *transcript.Log) error {
		reply, err := latestReply(log, a.thread)
		if err != nil || reply == nil || len(reply.Calls) != 1 || a.agent.child(reply.Calls[0].Name) == nil {
			return err
		}
		relays = true
		at, _ := log.Call(reply.Calls[0].ID)
		if at == 0 {
			return nil
		}
		entry, err := log.Entry(at)
		if err == nil {
			result = entry.Result
		}
		return err
	})
	return relays, result, err
}

// latestReply returns nil if the thread's latest request has had none.
func latestReply(log *transcript.Log, thread string) (*transcript.Reply, error) {
	for index, kind := range log.Backward(thread, log.Len()) {
		switch kind {
		case transcript.KindStarted, transcript.KindDelegated:
			return nil, nil
		case transcript.KindReply:
			entry, err := log.Entry(index)
			if err != nil {
				return nil, err
			}
			return entry.Reply, nil
		}
	}
	return nil, nil
}

// relay stages a subagent's answer as the agent's own. It returns nil if the model has to be asked.
func (a *agentRun) relay() (*transcript.Reply, error) {
	_, result, err := a.relayStep()
	if err != nil || result == nil || result.Status != transcript.StatusOK {
		return nil, err
	}
	thread, err := a.history()
	if err != nil {
		return nil, err
	}
	offer := thread.LastOffer()
	reply := &transcript.Reply{Text: transcript.Join(result.Parts), Relayed: result.Name, Offer: offer.Tools, Instructions: offer.Instructions}
	return reply, a.log.StageReply(a.entry(transcript.Entry{Reply: reply}))
}

// structured reports whether the run's answer must match the output schema.
func (a *agentRun) structured() bool { return a.scope == "" && a.turn.compiled.output != nil }
