// Package chaos breaks real gateways, workers, Redis servers and destinations
// under load, then compares what was acknowledged with what each destination
// holds. It has only tests; docs/faults.md describes them.
package chaos
