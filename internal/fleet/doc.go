// Package fleet defines midwatch's nouns and the moves that are legal for them.
//
// The JSON tags here are the storage format, in the database and in run
// folders. Fields may be added, but never renamed or given a new meaning.
// What commands print is defined apart, in package view.
package fleet
