// Package bench measures the built binary through real HTTP, beside two
// baselines in the same run. `make bench` runs it; docs/performance.md has the method.
package bench
