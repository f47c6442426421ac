//go:build spark

package spark

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// quickStart keeps several JVMs bearable on a small machine.
const quickStart = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:-UsePerfData"

// jar has the programs in testdata.
var jar string

// classPath returns the one that spark-submit gives a driver. A JVM with another would ignore the archive of classes.
func classPath() string {
	logging, _ := filepath.Glob(filepath.Join(sparkHome, "jars", "slf4j-api-*.jar")) // The pattern is valid.
	return strings.Join([]string{filepath.Join(sparkHome, "conf"), strings.Join(logging, ":"), filepath.Join(sparkHome, "jars", "*")}, ":")
}

// prepareJVMs builds jar in dir, and runs it once to archive the classes that Spark loads. That saves each later JVM a third of its start.
func prepareJVMs(ctx context.Context, dir, archive string) error {
	classes := filepath.Join(dir, "classes")
	jar = filepath.Join(dir, "sum.jar")
	for _, args := range [][]string{
		{"javac", "-proc:none", "-cp", classPath(), "-d", classes, "testdata/Sum.java", "testdata/Shuffle.java"},
		{"jar", "cf", jar, "-C", classes, "."},
		// Its tasks wait for their argument to exist, as dir does.
		{filepath.Join(sparkHome, "bin", "spark-submit"), "--master", "local", "--class", "Sum", "--driver-java-options", "-XX:ArchiveClassesAtExit=" + archive, jar, dir},
	} {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "JAVA_TOOL_OPTIONS="+quickStart)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", args[0], err, out)
		}
	}
	return nil
}
