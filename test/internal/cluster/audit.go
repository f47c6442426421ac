package cluster

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
)

// Write is one request in the audit log, whether or not it succeeded.
type Write struct {
	Verb string
	// ObjectRef.Resource is a plural, such as "pods".
	ObjectRef      struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
}

// Writes returns what the controller has written in namespace so far. The cluster must have been started with Audit.
func (c *Cluster) Writes(namespace string) ([]Write, error) {
	data, err := os.ReadFile(filepath.Join(c.Dir, "audit.log"))
	if err != nil {
		return nil, err
	}
	var writes []Write
	for line := range bytes.Lines(data) {
		var w Write
		// The last line may be half written.
		if bytes.Contains(line, []byte(namespace)) && json.Unmarshal(line, &w) == nil && w.ObjectRef.Namespace == namespace {
			writes = append(writes, w)
		}
	}
	return writes, nil
}
