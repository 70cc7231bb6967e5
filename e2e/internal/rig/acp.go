//go:build linux

package rig

import (
	"fmt"
	"path/filepath"
)

// ACPWords lets a script speak as an ACP agent. It answers the request $id.
const ACPWords = `
result() { echo '{"jsonrpc":"2.0","id":'$id',"result":'"$1"'}'; }
news() { echo '{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":'"$1"'}}}'; }
say() { news '"agent_message_chunk","content":{"text":"'"$1"'"}'; }
finish() { result '{"stopReason":"end_turn","usage":{"inputTokens":1000,"outputTokens":50}}'; }
`

// InstallACPAgent makes a script the agent "mine".
func InstallACPAgent(w *World, body string) {
	w.Write("acp-agent", "#!/bin/sh"+Prelude+body)
	w.Env = w.Env.With("MIDWATCH_AGENTS_MINE_ADAPTER=acp",
		fmt.Sprintf("MIDWATCH_AGENTS_MINE_COMMAND=[%q]", filepath.Join(w.Dir, "acp-agent")))
}
