import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;

/** Says "ready", and answers each "acquire PATH SECONDS" or "release" with true or false. */
public class CuratorMutex {
  public static void main(String[] arguments) throws Exception {
    try (CuratorFramework client =
        CuratorFrameworkFactory.newClient(arguments[0], new RetryNTimes(10, 100))) {
      client.start();
      client.blockUntilConnected();
      System.out.println("ready");
      BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
      InterProcessMutex mutex = null;
      for (String line; (line = input.readLine()) != null; ) {
        String[] words = line.split(" ");
        if (words[0].equals("acquire")) {
          mutex = new InterProcessMutex(client, words[1]);
          System.out.println(mutex.acquire(Long.parseLong(words[2]), TimeUnit.SECONDS));
        } else {
          mutex.release();
          System.out.println(true);
        }
      }
    }
  }
}
