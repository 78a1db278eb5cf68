// The program behind the recordings in this folder. Each thread's counts are fixed.
// c++ -O1 -g -fno-omit-frame-pointer -fdebug-prefix-map=$PWD=. -pthread shop.cc -o shop
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <thread>

#define NOINLINE __attribute__((noinline))

struct Account {
	std::mutex mutex;
};

std::mutex stock_mutex, queue_mutex;
std::shared_mutex price_mutex;
std::timed_mutex door_mutex;
std::condition_variable order_placed;
std::atomic<bool> till;
int orders;

extern "C" NOINLINE void till_lock(std::atomic<bool> *taken)
{
	while (taken->exchange(true))
		;
}

extern "C" NOINLINE void till_unlock(std::atomic<bool> *taken)
{
	taken->store(false);
}

NOINLINE void restock()
{
	std::lock_guard<std::mutex> guard(stock_mutex);
	usleep(20000);
}

NOINLINE void sell()
{
	std::lock_guard<std::mutex> guard(stock_mutex);
}

NOINLINE void read_price()
{
	std::shared_lock<std::shared_mutex> guard(price_mutex);
	usleep(2000);
}

NOINLINE void set_price()
{
	std::unique_lock<std::shared_mutex> guard(price_mutex);
	usleep(5000);
}

NOINLINE void pay(Account *account)
{
	std::lock_guard<std::mutex> guard(account->mutex);
	usleep(3000);
}

NOINLINE void ring_up()
{
	till_lock(&till);
	usleep(1000);
	till_unlock(&till);
	usleep(100);
}

NOINLINE void place_order()
{
	usleep(50000);
	std::lock_guard<std::mutex> guard(queue_mutex);
	orders++;
	order_placed.notify_one();
}

NOINLINE void take_order()
{
	std::unique_lock<std::mutex> guard(queue_mutex);
	order_placed.wait(guard, [] { return orders > 0; });
	orders--;
}

NOINLINE void knock()
{
	if (door_mutex.try_lock() || door_mutex.try_lock_for(std::chrono::milliseconds(5)))
		door_mutex.unlock();
}

NOINLINE void audit(std::mutex &first, std::mutex &second)
{
	std::lock_guard<std::mutex> outer(first), inner(second);
}

template <class Step> std::thread repeat(const char *name, int times, Step step)
{
	return std::thread([=] {
		pthread_setname_np(pthread_self(), name);
		for (int i = 0; i < times; i++) {
			step();
			usleep(1000);
		}
	});
}

int main()
{
	Account *account = new Account;

	door_mutex.lock();
	std::thread threads[] = {
		repeat("restocker", 8, restock),
		repeat("seller", 10, sell),
		repeat("seller", 10, sell),
		repeat("browser", 8, read_price),
		repeat("browser", 8, read_price),
		repeat("pricer", 5, set_price),
		repeat("payer", 5, [=] { pay(account); }),
		repeat("payer", 5, [=] { pay(account); }),
		repeat("cashier", 5, ring_up),
		repeat("cashier", 5, ring_up),
		repeat("customer", 4, place_order),
		repeat("clerk", 4, take_order),
		repeat("visitor", 2, knock),
	};
	for (std::thread &thread : threads)
		thread.join();
	door_mutex.unlock();
	audit(stock_mutex, queue_mutex);
	audit(queue_mutex, stock_mutex);
	delete account;
}
