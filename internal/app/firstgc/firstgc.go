// Package firstgc puts the first garbage collection off from 4 MB to 16 MB, and leaves the later ones alone.
// It would fall into every wake, when nearly all is live, and make that a tenth slower. A higher GOGC throughout
// would raise the peak of large requests.
//
// Initializing the libraries is enough to start a collection, so main would be too late. A package that imports
// as little as this one is initialized before most of them.
package firstgc

import (
	"runtime"
	"runtime/debug"
)

func init() { //nolint:gochecknoinits // It must come before the libraries' own.
	usual := debug.SetGCPercent(400)
	if usual != 100 { // GOGC is set
		debug.SetGCPercent(usual)
		return
	}
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
