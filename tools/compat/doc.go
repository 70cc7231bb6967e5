// Package compat has only tests, which read the module's source and run none of it. They hold the exported
// Go API still, and check that every package would compile for macOS.
package compat
