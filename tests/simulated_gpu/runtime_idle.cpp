// The functions of the CUDA runtime that have nothing to do in a simulation. Their arguments are left out, and so is
// the header that declares them.
#define SUCCEEDS(name)                                                                                                 \
    extern "C" int name()                                                                                              \
    {                                                                                                                  \
        return 0;                                                                                                      \
    }

SUCCEEDS(cudaDeviceGetStreamPriorityRange)
SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaEventCreate)
SUCCEEDS(cudaEventCreateWithFlags)
SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cudaEventElapsedTime)
SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaEventRecordWithFlags)
SUCCEEDS(cudaEventSynchronize)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaGraphDestroy)
SUCCEEDS(cudaGraphExecDestroy)
SUCCEEDS(cudaGraphLaunch)
SUCCEEDS(cudaGraphUpload)
SUCCEEDS(cudaMemcpyAsync)
SUCCEEDS(cudaMemsetAsync)
SUCCEEDS(cudaSetDevice)
SUCCEEDS(cudaStreamBeginCapture)
SUCCEEDS(cudaStreamCreateWithPriority)
SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamEndCapture)
SUCCEEDS(cudaStreamSynchronize)
SUCCEEDS(cudaStreamWaitEvent)
SUCCEEDS(cudaGraphInstantiateWithFlags)

// nvcc's generated code refers to these.
SUCCEEDS(__cudaGetKernel)
SUCCEEDS(__cudaInitModule)
SUCCEEDS(__cudaLaunchKernel)
SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(__cudaRegisterFatBinary)
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(cudaLaunchKernel)
