// Package fronts tests the ways into the real binary: commands, the API, MCP, the dashboard and notifications.
//
// The scripts in testdata/scripts read like the manual.
package fronts
