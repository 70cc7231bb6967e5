// Package agent runs a model in a loop with tools, a memory and a session that
// survives a crash. It is the agent behind `midwatch run --agent builtin`.
//
// [Run] answers one input. For a conversation, or to pause one, make an [Agent]
// with [New] and take it through its lifecycle:
//
//	created → initializing → ready → running ⇄ paused
//	                                 running → completing → done
//	any unfinished state → failed
//
// Each input goes round a loop. The agent observes it; orients, by recalling
// what is relevant and classifying its [Intent]; lets the model decide whether to
// store knowledge, answer, use a tool or delegate; and acts on that.
//
// Models are in subpackages, so a program links only those it uses. Import the providers
// that [Config.Provider] may name, or set [Config.Client]:
//
//	import _ "github.com/midwatch/midwatch/agent/anthropic"
//	import _ "github.com/midwatch/midwatch/agent/openai"
//
// [Command] is the subprocess runner behind the shell tool, and can be used alone.
package agent
