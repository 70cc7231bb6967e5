// Package forges tests the real binary with a real Gitea and a stand-in for GitHub: issues, pull requests and the patrol.
package forges
