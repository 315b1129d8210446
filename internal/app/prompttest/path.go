package prompttest

import (
	"cmp"
	"path"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// A call is one that an agent made in a turn.
type call struct {
	transcript.Call
	agent     string // the caller's path
	arguments map[string]any
	result    *transcript.Result
	// replies is, for a subagent, the calls of each of its replies that made any.
	replies   [][]*call
	delegated bool
	relayed   bool // its answer became the caller's

	parent *call
	depth  int
	reply  int // the number of the caller's reply
	size   int // of the tree from here down
}

// callsOf returns a call that stands for the root agent, and all calls below it, each before those that it led to.
func callsOf(turn *transcript.Turn) (root *call, all []*call) {
	var add func(parent *call, agent string, steps []*transcript.Step)
	add = func(parent *call, agent string, steps []*transcript.Step) {
		before := len(all)
		for i, step := range steps {
			var made []*call
			agent := cmp.Or(step.Entry.Agent, agent)
			for _, node := range step.Calls {
				if node.Call.Name == toolbridge.ReadResultTool || node.Call.Searches { // reading on or looking for a tool is no step of the path
					continue
				}
				c := &call{
					Call: node.Call, agent: agent, arguments: argumentsOf(node.Call), result: node.Result,
					delegated: node.Delegated != nil, parent: parent, depth: parent.depth + 1, reply: i,
					relayed: i+1 < len(steps) && !steps[i+1].Entry.AskedModel(),
				}
				all, made = append(all, c), append(made, c)
				add(c, path.Join(agent, c.Name), node.Steps)
			}
			if made != nil {
				parent.replies = append(parent.replies, made)
			}
		}
		parent.size = 1 + len(all) - before
	}
	root = &call{}
	add(root, "", turn.Tree())
	return root, all
}

// label is the call's name after the path of the subagent that made it.
func (c *call) label() string {
	if c.agent == "" {
		return c.Name
	}
	return c.agent + "/" + c.Name
}

func (c *call) status() string {
	if c.result == nil {
		return "waiting"
	}
	return string(c.result.Status)
}

func (c *call) failedSubagent() bool {
	return c.delegated && c.result != nil && c.result.Status == transcript.StatusError
}

// precedes reports whether c led to other, or had its result before other was made. Calls of one reply have no order.
func (c *call) precedes(other *call) bool {
	mine, theirs := c, other
	for theirs.depth > mine.depth {
		theirs = theirs.parent
	}
	if theirs == c {
		return other != c
	}
	for mine.depth > theirs.depth {
		mine = mine.parent
	}
	for mine.parent != theirs.parent {
		mine, theirs = mine.parent, theirs.parent
	}
	return mine.reply < theirs.reply
}
