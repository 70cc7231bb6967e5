package adapter

import (
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// presets are the ACP agents that work by name, in the order in which they are looked for.
var presets = []preset{
	{
		name: "copilot", program: "copilot", install: "npm install -g @github/copilot",
		keys: []string{"COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"},
		args: []string{"--acp", "--no-auto-update"}, modelFlag: "--model", reopen: []string{"--resume"},
		state:    []folder{{"$COPILOT_HOME", "~/.copilot"}, {"$COPILOT_CACHE_HOME", "$XDG_CACHE_HOME/copilot"}},
		macState: []folder{{"$COPILOT_CACHE_HOME", "~/Library/Caches/copilot"}},
		markers:  []string{"COPILOT_CLI", "COPILOT_AGENT_SESSION_ID"},
		mcpArgs: func(command []string) []string { // It drops a server that it is given through the protocol.
			const format = `{"mcpServers":{"midwatch":{"type":"local","command":%s,"args":%s,"tools":["*"],"timeout":86400000}}}`
			return []string{"--additional-mcp-config", fmt.Sprintf(format, literal(command[0]), literal(command[1:]))}
		},
	},
	{
		name: "qwen", program: "qwen", install: "npm install -g @qwen-code/qwen-code",
		keys: []string{"OPENAI_API_KEY"},
		args: []string{"--acp"}, modelFlag: "--model", reopen: []string{"--resume"},
		state:   []folder{{"$QWEN_HOME", "~/.qwen"}, {"$QWEN_RUNTIME_DIR"}},
		markers: []string{"QWEN_CODE", "QWEN_CODE_SESSION_ID", "QWEN_CODE_PROJECT_DIR"},
		// It says that it waits out a limit only if it is told to wait, and awaits its MCP servers only if it is told to.
		env:      []string{"QWEN_CODE_UNATTENDED_RETRY=1", "QWEN_CODE_LEGACY_MCP_BLOCKING=1", "QWEN_CODE_NO_RELAUNCH=true"},
		logEntry: qwenLogEntry,
		mcpArgs: func(command []string) []string { // It hides the tools of a server that it is given through the protocol.
			const format = `--mcp-config={"mcpServers":{"midwatch":{"command":%s,"args":%s,"timeout":86400000,"alwaysLoadTools":true}}}`
			return []string{fmt.Sprintf(format, literal(command[0]), literal(command[1:]))}
		},
	},
	{
		name: "cursor", program: "cursor-agent", install: "curl https://cursor.com/install -fsS | bash",
		keys: []string{"CURSOR_API_KEY"},
		args: []string{"acp"}, login: "cursor_login",
		state:    []folder{{"$CURSOR_CONFIG_DIR", "~/.cursor"}, {"$XDG_CONFIG_HOME/cursor"}, {"$XDG_CACHE_HOME/cursor-compile-cache"}},
		macState: []folder{{"~/Library/Caches/cursor-compile-cache"}},
		markers:  []string{"CURSOR_AGENT", "CURSOR_CONVERSATION_ID"},
	},
	{
		name: "kiro", program: "kiro-cli", install: "curl -fsSL https://cli.kiro.dev/install | bash",
		keys:     []string{"KIRO_API_KEY"},
		args:     []string{"acp"},
		state:    []folder{{"$KIRO_HOME", "~/.kiro"}, {"$XDG_DATA_HOME/kiro-cli"}, {"$XDG_RUNTIME_DIR/kiro-log"}},
		macState: []folder{{"~/Library/Application Support/kiro-cli"}},
		markers:  []string{"KIRO_SESSION_ID"},
	},
	{
		name: "kimi", program: "kimi", install: "npm install -g @moonshot-ai/kimi-code",
		args: []string{"acp"}, reopen: []string{"--session"}, env: []string{"KIMI_CODE_NO_AUTO_UPDATE=1"},
		state: []folder{{"$KIMI_CODE_HOME", "~/.kimi-code"}},
	},
	{
		name: "cline", program: "cline", install: "npm install -g cline",
		args: []string{"--acp"}, reopen: []string{"--id"},
		// Its shared hub would run tools outside the run's sandbox, where no keeper could end them.
		env:   []string{"CLINE_NO_AUTO_UPDATE=1", "CLINE_SESSION_BACKEND_MODE=local"},
		state: []folder{{"$CLINE_DIR", "~/.cline"}, {"$CLINE_DATA_DIR"}},
	},
	{
		name: "kilo", program: "kilo", install: "npm install -g @kilocode/cli",
		args: []string{"acp", "--print-logs", "--log-level=ERROR"}, reopen: []string{"--session"},
		env: []string{"KILO_DISABLE_AUTOUPDATE=1", "KILO_NO_DAEMON=1"},
		state: []folder{
			{"$XDG_CONFIG_HOME/kilo"}, {"$XDG_DATA_HOME/kilo"}, {"$XDG_CACHE_HOME/kilo"},
			{"$XDG_STATE_HOME/kilo"}, {"$XDG_STATE_HOME/kilo-sandbox-policy"},
		},
		markers:  []string{"KILO", "KILO_PID", "KILO_RUN_ID", "KILO_PROCESS_ROLE"},
		logEntry: opencodeLogEntry, ledger: kiloLedger,
	},
	{
		name: "auggie", program: "auggie", install: "npm install -g @augmentcode/auggie",
		keys: []string{"AUGMENT_SESSION_AUTH"},
		args: []string{"--acp"}, env: []string{"AUGMENT_DISABLE_AUTO_UPDATE=1"},
		state:   []folder{{"~/.augment"}},
		markers: []string{"AUGMENT_AGENT"},
	},
	{
		name: "droid", program: "droid", install: "npm install -g droid",
		keys: []string{"FACTORY_API_KEY"},
		args: []string{"exec", "--output-format", "acp"}, reopen: []string{"--resume"},
		env:   []string{"FACTORY_DROID_AUTO_UPDATE_ENABLED=false"},
		state: []folder{{"$FACTORY_HOME_OVERRIDE/.factory", "~/.factory"}},
	},
	{
		name: "vibe", program: "vibe-acp", install: "uv tool install mistral-vibe",
		keys:  []string{"MISTRAL_API_KEY"},
		env:   []string{"VIBE_ENABLE_UPDATE_CHECKS=false"},
		state: []folder{{"$VIBE_HOME", "~/.vibe"}},
	},
	{ // It comes last, since a tool for database migrations has the same name.
		name: "goose", program: "goose", install: "brew install block-goose-cli",
		args: []string{"acp"}, reopen: []string{"session", "--resume", "--session-id"},
		state: []folder{
			{"$GOOSE_PATH_ROOT", "$XDG_CONFIG_HOME/goose"}, {"$GOOSE_PATH_ROOT", "$XDG_DATA_HOME/goose"},
			{"$GOOSE_PATH_ROOT", "$XDG_STATE_HOME/goose"},
		},
		macState: []folder{{"$GOOSE_PATH_ROOT", "~/Library/Application Support/Block/goose"}},
		markers:  []string{"GOOSE_TERMINAL"},
	},
}

// qwenLogEntry reads the line that Qwen Code writes every 30 s while it waits after a 429 or a 529. The line says how long for.
func qwenLogEntry(line string) (fleet.Item, bool) {
	words, own := strings.CutPrefix(line, "[qwen-code] ")
	if !own || !strings.HasPrefix(words, "Waiting for API capacity") {
		return fleet.Item{}, false
	}
	return notice(words, throttled), true
}
